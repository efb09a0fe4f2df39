// The names in one function. Nested scopes are flattened into the Function, with names made unique.
#pragma once

#include <map>
#include <memory_resource>
#include <unordered_set>

#include "libadsm/ptx/parser/declaration.hpp"

namespace adsm::ptx {

class FunctionScopes {
 public:
  FunctionScopes(Lexer& lexer, const ModuleScope& module, Function& function);

  void open();
  void close() { scopes_.pop_back(); }
  std::size_t depth() const { return scopes_.size(); }

  // A register joins the function when it is first looked up, so that `%r<1000000>` costs nothing.
  void declareRegister(std::string_view name, Type type, unsigned vectorWidth);
  void declareRegisters(std::string_view prefix, std::uint64_t count, Type type, unsigned vectorWidth);
  void declareVariable(std::string_view name, Variable variable);
  void declareAlias(std::string_view name, Symbol symbol);
  void declareLabel(std::string_view name, Label label);
  void declarePrototype(std::string_view name, Prototype prototype);

  // A register (a vector of them if so declared), a variable or a function.
  std::optional<Operand> find(std::string_view name);

  // Labels may be used before they are declared. The operand has a meaning only after resolveLabels.
  Operand referToLabel(std::string_view name);
  void resolveLabels();

  std::string uniqueName(std::string_view name);

 private:
  struct Entry {
    Symbol symbol;  // a sink while a register is unused
    Type type = Type::none;
    unsigned vectorWidth = 1;
    std::uint64_t count = 0;  // of a range
  };
  using Entries = std::pmr::unordered_map<std::string_view, Entry>;
  struct Scope {
    std::uint32_t number;
    Entries names, ranges;
  };
  struct LabelUse {
    std::string_view name;
    std::uint32_t scope, line;
  };

  void declare(Entries& entries, std::string_view name, const Entry& entry);
  void declareTarget(std::string_view name, Symbol symbol);
  static Entry* findIn(Scope& scope, std::string_view name);
  Operand operandOf(std::string_view name, Entry& entry);
  Symbol resolve(const LabelUse& use) const;

  Lexer& lexer_;
  const ModuleScope& module_;
  Function& function_;
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Scope> scopes_;
  std::vector<std::uint32_t> parents_;  // of every scope that was ever opened, by number
  std::pmr::map<std::pair<std::uint32_t, std::string_view>, Symbol> targets_{&memory_};
  std::vector<LabelUse> labelUses_;
  std::pmr::unordered_set<std::string_view> takenNames_{&memory_};
  std::uint32_t renamed_ = 0;
};

}  // namespace adsm::ptx
