#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/parser/lexer.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

// Of the symbols that share a name, the strongest stands for all.
enum class Strength : std::uint8_t { declaration, weak, common, strong };

Strength strengthOf(Linkage linkage) {
  switch (linkage) {
    case Linkage::external: return Strength::declaration;
    case Linkage::weak: return Strength::weak;
    case Linkage::common: return Strength::common;
    default: return Strength::strong;
  }
}

Strength strengthOf(const Function& function) {
  return function.defined ? strengthOf(function.linkage) : Strength::declaration;
}

Strength strengthOf(const Variable& variable) {
  return strengthOf(variable.linkage);
}

[[noreturn]] void fail(const std::string& name, const char* cause) {
  throw FormatError("linking PTX: " + quoted(name) + " " + cause);
}

void checkAgreement(const Function& first, const Function& second) {
  if (first.isKernel != second.isKernel || first.parameters.size() != second.parameters.size() ||
      first.results.size() != second.results.size()) {
    fail(first.name, "has different signatures in two files");
  }
}

void checkAgreement(const Variable& first, const Variable& second) {
  if (first.space != second.space) fail(first.name, "is in different state spaces in two files");
}

template <typename Symbol>
void merge(Symbol& kept, Symbol&& other) {
  checkAgreement(kept, other);
  const Strength strength = strengthOf(other);
  if (strength == Strength::strong && strengthOf(kept) == Strength::strong)
    fail(kept.name, "is defined in two files");
  if (strength > strengthOf(kept)) std::swap(kept, other);
  if constexpr (std::is_same_v<Symbol, Variable>) {
    kept.alignment = std::max(kept.alignment, other.alignment);
    const bool tentative = kept.linkage == Linkage::common && other.linkage == Linkage::common;
    if (tentative && other.size > kept.size) kept = std::forward<Symbol>(other);
  }
}

class Linker {
 public:
  Module link(std::vector<Module> modules) {
    for (const Module& module : modules) {
      reserveNames(module.functions, Kind::function);
      reserveNames(module.variables, Kind::moduleVariable);
    }
    for (Module& module : modules) add(module);
    for (Function& function : linked_.functions) unhideModuleNames(function);
    return std::move(linked_);
  }

 private:
  struct Shared {
    Kind kind;
    std::optional<std::uint32_t> index;
  };

  void reserveNames(const auto& symbols, Kind kind) {
    for (const auto& symbol : symbols) {
      if (symbol.linkage == Linkage::internal) continue;
      taken_.insert(symbol.name);
      if (shared_.emplace(symbol.name, Shared{kind}).first->second.kind != kind) {
        fail(symbol.name, "is both a variable and a function");
      }
    }
  }

  void add(Module& module) {
    if (std::pair(module.versionMajor, module.versionMinor) >
        std::pair(linked_.versionMajor, linked_.versionMinor)) {
      linked_.versionMajor = module.versionMajor;
      linked_.versionMinor = module.versionMinor;
    }
    if (std::pair(module.architecture(), module.target) > std::pair(linked_.architecture(), linked_.target)) {
      linked_.target = module.target;
    }
    renumberFiles(module);
    const std::vector<std::uint32_t> functions = place(module.functions, linked_.functions.size());
    const std::vector<std::uint32_t> variables = place(module.variables, linked_.variables.size());
    walkModule(module, [&](Operand& operand) {
      if (operand.kind == Kind::function) operand.index = functions[operand.index];
      if (operand.kind == Kind::moduleVariable) operand.index = variables[operand.index];
    });
    moveInto(linked_.functions, module.functions, functions);
    moveInto(linked_.variables, module.variables, variables);
  }

  void renumberFiles(Module& module) {
    std::map<std::uint32_t, std::uint32_t> numbers;
    for (SourceFile& file : module.files) {
      numbers[file.number] = linked_.files.size() + 1;
      linked_.files.push_back({numbers[file.number], std::move(file.path)});
    }
    for (Function& function : module.functions) {
      for (Instruction& instruction : function.body)
        instruction.source.file = numbers[instruction.source.file];
    }
  }

  // Gives each symbol its index in the linked module, where `next` is the first free one.
  std::vector<std::uint32_t> place(auto& symbols, std::uint32_t next) {
    std::vector<std::uint32_t> indices;
    for (auto& symbol : symbols) {
      if (symbol.linkage == Linkage::internal) {
        symbol.name = claim(symbol.name);
        indices.push_back(next++);
        continue;
      }
      std::optional<std::uint32_t>& index = shared_.at(symbol.name).index;
      if (!index) index = next++;
      indices.push_back(*index);
    }
    return indices;
  }

  static void moveInto(auto& linked, auto& symbols, const std::vector<std::uint32_t>& indices) {
    for (std::size_t index = 0; index < symbols.size(); ++index) {
      if (indices[index] == linked.size()) {
        linked.push_back(std::move(symbols[index]));
      } else {
        merge(linked[indices[index]], std::move(symbols[index]));
      }
    }
  }

  std::string claim(const std::string& name) {
    std::string candidate = name;
    while (!taken_.insert(candidate).second) candidate = name + "$linked" + std::to_string(++renamed_);
    return candidate;
  }

  // A local name may now equal a symbol from another file.
  void unhideModuleNames(Function& function) {
    const auto rename = [&](auto& locals) {
      for (auto& local : locals) {
        if (taken_.contains(local.name)) local.name = claim(local.name);
      }
    };
    rename(function.registers);
    rename(function.variables);
    rename(function.labels);
    rename(function.prototypes);
  }

  Module linked_;
  std::unordered_map<std::string, Shared> shared_;
  std::unordered_set<std::string> taken_;
  std::uint32_t renamed_ = 0;
};

}  // namespace

Module link(std::vector<Module> modules) {
  if (modules.empty()) throw FormatError("linking PTX: there is no module to link");
  if (modules.size() == 1) return std::move(modules.front());
  return Linker().link(std::move(modules));
}

}  // namespace adsm::ptx
