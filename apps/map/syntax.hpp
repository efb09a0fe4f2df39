// A C file's functions as plain trees. What the mapper cannot translate is still there, as `unsupported`
// nodes with their children, so that the loops and variables inside are seen.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace adsm::map {

struct Type {
  enum class Kind : std::uint8_t { other, boolean, integer, floating, record, pointer, array };

  Kind kind = Kind::other;
  bool isSigned = false;
  long bytes = 0;  // 0 for an array of variable or unknown length
  long alignment = 1;
  std::shared_ptr<const Type> element;  // of a pointer or an array

  bool isInteger() const { return kind == Kind::integer || kind == Kind::boolean; }
  bool isNumber() const { return isInteger() || kind == Kind::floating; }
  bool isAddress() const { return element != nullptr; }
  bool sameAs(const Type& other) const;
  std::string spelling() const;  // of a number, in CUDA
};

struct Location {
  std::string file;
  unsigned line = 0;
  unsigned begin = 0, end = 0;  // in the preprocessed text

  bool contains(unsigned offset) const { return begin <= offset && offset < end; }
};

// Also a member that is reached from a variable by `.` and `->` alone.
struct Variable {
  std::string name;
  std::string hostText;  // "grid->width"
  Type type;
  unsigned declaredAt = 0;
  bool escapes = false;  // something other than its name in this function may reach it
  const Variable* parent = nullptr;
};

struct Node {
  enum class Kind : std::uint8_t {
    constant,  // `value`, or `text` if it is floating
    variable,  // a member has its parent as a child, and `text` and `value` as a field would
    unary,     // `text` is the operator
    postfix,
    binary,
    assignment,
    conditional,
    cast,       // `text` is empty if it is implicit
    subscript,  // the address, then the index; `*p` is `p[0]`
    field,      // of an array's element; `value` is its offset
    call,
    declaration,  // of `variable`, perhaps with a value
    block,
    ifElse,
    forLoop,  // always four children
    whileLoop,
    doLoop,
    jump,  // `text` is break, continue or return
    empty,
    unsupported,  // `text` says what it is
  };

  Kind kind = Kind::empty;
  Type type;
  std::string text;
  long value = 0;
  const Variable* variable = nullptr;
  std::vector<Node> children;
  Location at;

  const Node& operator[](std::size_t index) const { return children[index]; }
  bool is(Kind wanted, const char* spelling) const { return kind == wanted && text == spelling; }
  bool isStep() const {
    return (kind == Kind::unary || kind == Kind::postfix) && (text == "++" || text == "--");
  }
  bool modifiesFirstChild() const { return kind == Kind::assignment || isStep(); }
  const Node& withoutConversions() const {
    return is(Kind::cast, "") ? children[0].withoutConversions() : *this;
  }
  // The variable that this very node declares, assigns or steps, if any.
  const Variable* writtenVariable() const;
  bool sameAs(const Node& other) const;

  // Whether it holds for this node or one below it.
  template <typename Predicate>
  bool any(const Predicate& holds) const {
    if (holds(*this)) return true;
    for (const Node& child : children) {
      if (child.any(holds)) return true;
    }
    return false;
  }
  template <typename Visitor>
  void forEach(const Visitor& visit) const {
    visit(*this);
    for (const Node& child : children) child.forEach(visit);
  }
  bool mentions(const Variable* wanted) const;
  bool writes(const Variable* wanted) const;
  bool has(Kind wanted) const;
};

// Given the operand as its child, and all else set.
Node dereferenced(Node node);
Node asField(Node member);  // a `value` of -1 stands for a union's member

struct Function {
  std::string name;
  Type result;
  std::vector<const Variable*> parameters;
  Node body;
  bool hasJumps = false;       // goto, switch or setjmp: its text does not show the order of execution
  bool isReplaceable = false;  // weak or variadic
  std::string unreadable;      // why the tree cannot be trusted
};

struct Unit {
  std::string text;  // preprocessed
  std::deque<Variable> variables;
  std::vector<Function> functions;
  bool readsErrno = false;
  bool usesFloatEnvironment = false;

  const Function* find(const std::string& name) const;
};

// Thrown for code that stays as it is.
struct Refusal {
  std::string reason;
  unsigned line = 0;  // 0: of the whole nest
};
[[noreturn]] void refuse(const Node& node, std::string reason);

// The name in CUDA of a function of libm or libc that kernels can call; empty for any other.
std::string libraryFunction(const std::string& name);

}  // namespace adsm::map
