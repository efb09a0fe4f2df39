// Prints the program's own expressions and statements.
#pragma once

#include <functional>

#include "apps/map/syntax.hpp"

namespace adsm::map {

// Indented lines of code.
class Code {
 public:
  void line(const std::string& text);
  void open(const std::string& head);  // `head {`
  void close(const std::string& tail = {});
  void reopen(const std::string& head);  // `} head {`
  void append(const Code& other);
  const std::string& text() const { return text_; }
  bool mentions(const std::string& identifier) const;

 private:
  std::string text_;
  int depth_ = 0;
};

std::string join(const std::vector<std::string>& parts, const std::string& separator = ", ");

struct SourcePrinter {
  // The text of a variable, a declared variable, an element or a field. It must bind like a cast, or tighter.
  std::function<std::string(const Node&)> place;
  std::function<std::string(const Node& call)> callee;
  bool forHost = false;
  bool wraps = false;

  std::string expression(const Node& node, int leastPrecedence = 0) const;
  void statement(const Node& node, Code& code) const;
};

// For an expression with no elements and no calls.
std::string hostTextOf(const Node& node);

}  // namespace adsm::map
