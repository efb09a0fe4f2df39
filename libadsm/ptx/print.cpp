#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <map>
#include <set>

#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

// In the order of Linkage.
constexpr std::array<std::string_view, 5> linkagePrefixes{"", ".visible ", ".weak ", ".common ", ".extern "};

struct Hexadecimal {
  std::uint64_t bits;
  int digits;
};

// The variables in an order in which each comes after those that its initial value names, where there is one.
std::vector<std::uint32_t> declarationOrder(const std::vector<Variable>& variables) {
  std::vector<std::uint32_t> order;
  std::vector<bool> seen(variables.size());
  std::vector<std::pair<std::uint32_t, std::size_t>> path;  // a variable and its next relocation
  const auto enter = [&](std::uint32_t index) {
    if (!seen[index]) path.emplace_back(index, 0);
    seen[index] = true;
  };
  for (std::uint32_t root = 0; root < variables.size(); ++root) {
    for (enter(root); !path.empty();) {
      auto& [index, next] = path.back();
      if (next == variables[index].relocations.size()) {
        order.push_back(index);
        path.pop_back();
      } else if (const Operand& target = variables[index].relocations[next++].target;
                 target.kind == Kind::moduleVariable) {
        enter(target.index);
      }
    }
  }
  return order;
}

// The type in which a variable is written. Addresses need .u64 elements, or .u8 ones with masks.
Type writtenType(const Variable& variable) {
  if (variable.initialValue.empty() && variable.relocations.empty()) return variable.type;
  if (variable.relocations.empty()) {
    const bool hasLiterals = isFloat(variable.type) ? variable.type >= Type::f32 : sizeOf(variable.type) <= 8;
    return hasLiterals ? variable.type : Type::u8;
  }
  const bool whole = std::ranges::all_of(variable.relocations, [](const Relocation& relocation) {
    return relocation.byte < 0 && relocation.offset % 8 == 0;
  });
  return whole && variable.size % 8 == 0 ? Type::u64 : Type::u8;
}

class Printer {
 public:
  explicit Printer(const Module& module) : module_(module) {}

  std::string print() {
    put(".version ", module_.versionMajor, ".", module_.versionMinor, "\n.target ", module_.target,
        "\n.address_size 64\n\n");
    for (const SourceFile& file : module_.files) {
      if (files_.insert(file.number).second) put(".file ", file.number, " \"", file.path, "\"\n");
    }
    for (const Function& function : module_.functions) {
      putSignature(function);
      put(";\n");
    }
    putVariables();
    for (const Function& function : module_.functions) {
      if (function.defined) putDefinition(function);
    }
    return std::move(text_);
  }

 private:
  void put(const auto&... pieces) { (append(pieces), ...); }

  void putEach(const auto& items) {
    for (const auto& item : items) put(&item == &items.front() ? "" : ", ", item);
  }

  void append(std::string_view text) { text_ += text; }

  void append(std::integral auto number) {
    std::array<char, 24> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }

  void append(Hexadecimal number) {
    for (int digit = number.digits - 1; digit >= 0; --digit)
      text_ += "0123456789ABCDEF"[number.bits >> (4 * digit) & 15];
  }

  void putOffset(std::int64_t offset) {
    if (offset != 0) put("+", offset);
  }

  void putEnclosed(std::string_view opening, const auto& items, std::string_view closing) {
    put(opening);
    putEach(items);
    put(closing);
  }

  void putRegister(const Operand& operand, std::string_view negation) {
    put(operand.negated ? negation : "", function_->registers[operand.index].name);
    if (!operand.name.empty()) put(".", operand.name);
  }

  void append(const Operand& operand) {
    const auto bits = static_cast<std::uint64_t>(operand.value);
    switch (operand.kind) {
      case Kind::reg:
        return putRegister(operand, function_->registers[operand.index].type == Type::pred ? "!" : "-");
      case Kind::special: return put(operand.name);
      case Kind::integer: return put(operand.value);
      case Kind::float32: return put("0f", Hexadecimal{bits, 8});
      case Kind::float64: return put("0d", Hexadecimal{bits, 16});
      case Kind::localVariable:
        put(function_->variables[operand.index].name);
        return putOffset(operand.value);
      case Kind::moduleVariable: put(module_.variables[operand.index].name); return putOffset(operand.value);
      case Kind::function: return put(module_.functions[operand.index].name);
      case Kind::label: return put(function_->labels[operand.index].name);
      case Kind::prototype: return put(function_->prototypes[operand.index].name);
      case Kind::address:
        put("[", operand.elements[0]);
        putOffset(operand.value);
        for (std::size_t index = 1; index < operand.elements.size(); ++index)
          put(", ", operand.elements[index]);
        return put("]");
      case Kind::vector: return putEnclosed("{", operand.elements, "}");
      case Kind::list: return putEnclosed("(", operand.elements, ")");
      case Kind::pair: return put(operand.elements[0], "|", operand.elements[1]);
      case Kind::sink: return put("_");
    }
  }

  void append(const Variable& variable) {
    const Type type = writtenType(variable);
    const bool array = variable.array || variable.size != sizeOf(type);
    // A prototype's parameter in a register has the generic space.
    put(linkagePrefixes[static_cast<std::size_t>(variable.linkage)], ".",
        variable.space == Space::generic ? "reg" : nameOf(variable.space));
    if (variable.managed) put(" .attribute(.managed)");
    if (array || variable.alignment != sizeOf(type)) put(" .align ", std::max(variable.alignment, 1U));
    put(" .", nameOf(type));
    if (variable.pointee) put(" .ptr");
    if (variable.pointee.value_or(Space::generic) != Space::generic) put(" .", nameOf(*variable.pointee));
    if (variable.pointeeAlignment != 0) put(" .align ", variable.pointeeAlignment);
    put(" ", variable.name);
    if (array && variable.size == 0) put("[]");
    if (array && variable.size != 0) put("[", variable.size / sizeOf(type), "]");
    if (variable.initialValue.empty() && variable.relocations.empty()) return;
    put(array ? " = {" : " = ");
    putInitialValue(variable, type);
    put(array ? "}" : "");
  }

  void putVariables() {
    std::vector<bool> declared(module_.variables.size());
    for (const std::uint32_t index : declarationOrder(module_.variables)) {
      declared[index] = true;
      // Initial values that point to one another need a declaration ahead.
      walkVariable(module_.variables[index], [&](const Operand& target) {
        if (target.kind != Kind::moduleVariable || declared[target.index]) return;
        declared[target.index] = true;
        Variable ahead = module_.variables[target.index];
        ahead.type = writtenType(ahead);
        ahead.linkage = Linkage::external;
        ahead.initialValue.clear();
        ahead.relocations.clear();
        put(ahead, ";\n");
      });
      put(module_.variables[index], ";\n");
    }
  }

  void putInitialValue(const Variable& variable, Type type) {
    const unsigned width = sizeOf(type);
    std::map<std::uint64_t, Relocation> relocations;
    for (Relocation relocation : variable.relocations) {
      if (width == 8 || relocation.byte >= 0) {
        relocations[relocation.offset] = relocation;
        continue;
      }
      for (relocation.byte = 0; relocation.byte < 8; ++relocation.byte) {
        relocations[relocation.offset + relocation.byte] = relocation;
      }
    }
    const std::vector<std::uint8_t>& bytes = variable.initialValue;
    const std::uint64_t end =
        std::max(bytes.size(), relocations.empty() ? 0 : relocations.rbegin()->first + 1);
    for (std::uint64_t offset = 0; offset < end; offset += width) {
      if (offset != 0) put(", ");
      if (const auto found = relocations.find(offset); found != relocations.end()) {
        put(found->second);
        continue;
      }
      std::uint64_t bits = 0;
      for (unsigned byte = 0; byte < width && offset + byte < bytes.size(); ++byte) {
        bits |= std::uint64_t{bytes[offset + byte]} << (8 * byte);
      }
      const Kind kind = type == Type::f32 ? Kind::float32 : type == Type::f64 ? Kind::float64 : Kind::integer;
      put(Operand{.kind = kind, .value = static_cast<std::int64_t>(bits)});
    }
  }

  void append(const Relocation& relocation) {
    if (relocation.byte >= 0) put("0xFF", Hexadecimal{0, 2 * relocation.byte}, "(");
    const Operand symbol{.kind = relocation.target.kind, .index = relocation.target.index};
    put(relocation.generic ? "generic(" : "", symbol, relocation.generic ? ")" : "");
    putOffset(relocation.target.value);
    if (relocation.byte >= 0) put(")");
  }

  void append(const Register& declared) { put(".reg .", nameOf(declared.type), " ", declared.name); }

  void putParameters(const std::vector<Operand>& parameters) {
    put("(");
    for (const Operand& parameter : parameters) {
      if (&parameter != &parameters.front()) put(", ");
      if (parameter.kind == Kind::reg) {
        put(function_->registers[parameter.index]);
      } else {
        put(function_->variables[parameter.index]);
      }
    }
    put(")");
  }

  void putSignature(const Function& function) {
    function_ = &function;
    put(linkagePrefixes[static_cast<std::size_t>(function.linkage)],
        function.isKernel ? ".entry " : ".func ");
    if (!function.results.empty()) {
      putParameters(function.results);
      put(" ");
    }
    put(function.name);
    putParameters(function.parameters);
    if (!function.isKernel) putDirectives(function);
  }

  void putDirectives(const Function& function) {
    for (const Directive& directive : function.directives) {
      put(" .", directive.name, directive.values.empty() ? "" : " ");
      putEach(directive.values);
    }
  }

  void putDefinition(const Function& function) {
    put("\n");
    putSignature(function);
    if (function.isKernel) putDirectives(function);
    put("\n{\n");
    putLocalDeclarations(function);
    std::multimap<std::uint32_t, const Label*> labels;
    for (const Label& label : function.labels) {
      if (label.targets.empty()) {
        labels.emplace(label.position, &label);
      } else {
        put(label.name, label.targets[0].kind == Kind::function ? ": .calltargets " : ": .branchtargets ");
        putEnclosed("", label.targets, ";\n");
      }
    }
    source_ = {};
    auto label = labels.begin();
    for (std::size_t position = 0; position <= function.body.size(); ++position) {
      for (; label != labels.end() && label->first == position; ++label) put(label->second->name, ":\n");
      if (position < function.body.size()) put(function.body[position]);
    }
    put("}\n");
  }

  void putLocalDeclarations(const Function& function) {
    std::vector<bool> registers(function.registers.size()), variables(function.variables.size());  // declared
    for (const auto* signature : {&function.results, &function.parameters}) {
      for (const Operand& operand : *signature)
        (operand.kind == Kind::reg ? registers : variables)[operand.index] = true;
    }
    walkFunction(function, [&](const Operand& operand) {
      if (operand.kind != Kind::reg || registers[operand.index]) return;
      registers[operand.index] = true;
      put("\t", function.registers[operand.index], ";\n");
    });
    for (std::size_t index = 0; index < variables.size(); ++index) {
      if (!variables[index]) put("\t", function.variables[index], ";\n");
    }
    for (const Prototype& prototype : function.prototypes) {
      put(prototype.name, ": .callprototype ");
      if (!prototype.results.empty()) putEnclosed("(", prototype.results, ") ");
      putEnclosed("_ (", prototype.parameters, ");\n");
    }
  }

  void append(const Instruction& instruction) {
    const SourcePosition source = instruction.source;
    if ((source.file != source_.file || source.line != source_.line) && files_.contains(source.file)) {
      put("\t.loc ", source.file, " ", source.line, " 0\n");
      source_ = source;
    }
    for (const std::string& pragma : instruction.pragmas) put("\t.pragma \"", pragma, "\";\n");
    put("\t");
    if (instruction.guard) {
      put("@");
      putRegister(*instruction.guard, "!");
      put(" ");
    }
    put(instruction.spelling());
    putEnclosed(instruction.operands.empty() ? "" : " ", instruction.operands, ";\n");
  }

  const Module& module_;
  const Function* function_ = nullptr;
  std::set<std::uint32_t> files_;
  SourcePosition source_;
  std::string text_;
};

}  // namespace

std::string print(const Module& module) {
  return Printer(module).print();
}

}  // namespace adsm::ptx
