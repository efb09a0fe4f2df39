#include "libadsm/ptx/parser/scopes.hpp"

#include <algorithm>
#include <charconv>

#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {

using Kind = Operand::Kind;

FunctionScopes::FunctionScopes(Lexer& lexer, const ModuleScope& module, Function& function)
    : lexer_(lexer), module_(module), function_(function) {
  open();
}

void FunctionScopes::open() {
  lexer_.checkLimit(scopes_.size(), limits::nesting, "the nesting of scopes");
  parents_.push_back(scopes_.empty() ? 0 : scopes_.back().number);
  scopes_.push_back({static_cast<std::uint32_t>(parents_.size() - 1), Entries(&memory_), Entries(&memory_)});
}

void FunctionScopes::declare(Entries& entries, std::string_view name, const Entry& entry) {
  if (!entries.emplace(name, entry).second) lexer_.fail(quoted(name) + " is declared twice");
}

void FunctionScopes::declareRegister(std::string_view name, Type type, unsigned vectorWidth) {
  declare(scopes_.back().names, name, {.type = type, .vectorWidth = vectorWidth});
}

void FunctionScopes::declareRegisters(std::string_view prefix, std::uint64_t count, Type type,
                                      unsigned vectorWidth) {
  declare(scopes_.back().ranges, prefix, {.type = type, .vectorWidth = vectorWidth, .count = count});
}

void FunctionScopes::declareVariable(std::string_view name, Variable variable) {
  declareAlias(name, {Kind::localVariable, static_cast<std::uint32_t>(function_.variables.size())});
  variable.name = uniqueName(name);
  function_.variables.push_back(std::move(variable));
}

void FunctionScopes::declareAlias(std::string_view name, Symbol symbol) {
  declare(scopes_.back().names, name, {.symbol = symbol});
}

void FunctionScopes::declareTarget(std::string_view name, Symbol symbol) {
  if (!targets_.emplace(std::pair(scopes_.back().number, name), symbol).second) {
    lexer_.fail("the label " + quoted(name) + " is declared twice");
  }
}

void FunctionScopes::declareLabel(std::string_view name, Label label) {
  declareTarget(name, {Kind::label, static_cast<std::uint32_t>(function_.labels.size())});
  label.name = uniqueName(name);
  function_.labels.push_back(std::move(label));
}

void FunctionScopes::declarePrototype(std::string_view name, Prototype prototype) {
  declareTarget(name, {Kind::prototype, static_cast<std::uint32_t>(function_.prototypes.size())});
  prototype.name = uniqueName(name);
  function_.prototypes.push_back(std::move(prototype));
}

FunctionScopes::Entry* FunctionScopes::findIn(Scope& scope, std::string_view name) {
  if (const auto found = scope.names.find(name); found != scope.names.end()) return &found->second;
  if (scope.ranges.empty()) return nullptr;
  // The prefix of a range may itself end in digits, so each split is tried.
  constexpr std::size_t mostDigits = 8;
  for (std::size_t digits = 1; digits < name.size() && digits <= mostDigits; ++digits) {
    const std::size_t split = name.size() - digits;
    std::uint64_t number = 0;
    if (std::from_chars(name.begin() + split, name.end(), number).ptr != name.end()) break;
    if (name[split] == '0' && digits > 1) continue;
    const auto range = scope.ranges.find(name.substr(0, split));
    if (range != scope.ranges.end() && number < range->second.count) {
      return &scope.names.emplace(name, range->second).first->second;
    }
  }
  return nullptr;
}

Operand FunctionScopes::operandOf(std::string_view name, Entry& entry) {
  if (entry.symbol.kind == Kind::sink) {
    entry.symbol = {Kind::reg, static_cast<std::uint32_t>(function_.registers.size())};
    for (unsigned lane = 0; lane < entry.vectorWidth; ++lane) {
      function_.registers.push_back({uniqueName(name), entry.type});
    }
  }
  if (entry.vectorWidth == 1) return {.kind = entry.symbol.kind, .index = entry.symbol.index};
  Operand vector{.kind = Kind::vector};
  for (unsigned lane = 0; lane < entry.vectorWidth; ++lane) {
    vector.elements.push_back({.kind = Kind::reg, .index = entry.symbol.index + lane});
  }
  return vector;
}

std::optional<Operand> FunctionScopes::find(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (Entry* entry = findIn(*scope, name)) return operandOf(name, *entry);
  }
  const auto found = module_.symbols.find(name);
  if (found == module_.symbols.end()) return std::nullopt;
  const auto [kind, index] = found->second;
  if (index >= (kind == Kind::function ? module_.visible.functions : module_.visible.variables))
    return std::nullopt;
  return Operand{.kind = kind, .index = index};
}

Operand FunctionScopes::referToLabel(std::string_view name) {
  labelUses_.push_back({name, scopes_.back().number, lexer_.peek().line});
  return {.kind = Kind::label, .index = static_cast<std::uint32_t>(labelUses_.size() - 1)};
}

Symbol FunctionScopes::resolve(const LabelUse& use) const {
  for (std::uint32_t scope = use.scope;; scope = parents_[scope]) {
    if (const auto found = targets_.find({scope, use.name}); found != targets_.end()) return found->second;
    if (scope == 0) Lexer::failAt(use.line, quoted(use.name) + " is not declared");
  }
}

void FunctionScopes::resolveLabels() {
  if (labelUses_.empty()) return;
  walkFunction(function_, [&](Operand& operand) {
    if (operand.kind != Kind::label) return;
    const Symbol symbol = resolve(labelUses_[operand.index]);
    operand.kind = symbol.kind;
    operand.index = symbol.index;
  });
}

std::string FunctionScopes::uniqueName(std::string_view name) {
  // Once flattened, a name would hide the module's for the whole function, so those count as taken.
  if (!module_.symbols.contains(name) && takenNames_.insert(name).second) return std::string(name);
  for (;;) {
    std::string candidate =
        std::string(name.substr(0, limits::nameBytes / 2)) + "$" + std::to_string(++renamed_);
    if (module_.symbols.contains(candidate) || takenNames_.contains(candidate)) continue;
    char* const kept = static_cast<char*>(memory_.allocate(candidate.size(), 1));
    std::ranges::copy(candidate, kept);
    takenNames_.emplace(kept, candidate.size());
    return candidate;
  }
}

}  // namespace adsm::ptx
