#include "libadsm/ptx/parser/instruction.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/parser/constant.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

bool isSpecialRegister(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid", "%gridid",
       "%clusterid", "%nclusterid", "%is_explicit_cluster", "%total_smem_size", "%aggr_smem_size",
       "%dynamic_smem_size", "%current_graph_exec"});
  constexpr auto families = std::to_array<std::string_view>(
      {"%lanemask_", "%clock", "%globaltimer", "%envreg", "%pm", "%cluster_", "%reserved_smem_"});
  return std::ranges::find(names, name) != names.end() ||
         std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); });
}

class OperandParser {
 public:
  OperandParser(Lexer& lexer, FunctionScopes& scopes, bool inCall)
      : lexer_(lexer), scopes_(scopes), inCall_(inCall) {}

  // Operands with commas between them, and the token that closes the list.
  std::vector<Operand> parseList(std::string_view closing, Operand (OperandParser::*parseItem)()) {
    std::vector<Operand> items;
    if (lexer_.accept(closing)) return items;
    items.reserve(3);
    do {
      items.push_back((this->*parseItem)());
      lexer_.checkLimit(items.size(), limits::operands, "the number of operands");
    } while (lexer_.accept(","));
    lexer_.expect(closing);
    return items;
  }

  Operand parseOperand() {
    if (lexer_.accept("[")) return parseAddress();
    if (inCall_ && lexer_.accept("("))
      return {.kind = Kind::list, .elements = parseList(")", &OperandParser::parseScalar)};
    Operand first = parseValue();
    if (!lexer_.accept("|")) return first;
    return {.kind = Kind::pair, .elements = {std::move(first), parseScalar()}};
  }

 private:
  Operand parseValue() {
    if (!lexer_.accept("{")) return parseScalar();
    if (lexer_.at("}")) lexer_.failExpecting("an operand");
    return {.kind = Kind::vector, .elements = parseList("}", &OperandParser::parseScalar)};
  }

  Operand parseAddress() {
    Operand address{.kind = Kind::address};
    Operand& base = address.elements.emplace_back(parseScalar());
    if (base.kind == Kind::localVariable || base.kind == Kind::moduleVariable) {
      address.value = std::exchange(base.value, 0);
    } else if (base.kind == Kind::reg) {
      address.value = parseOffset(lexer_);
    } else if (base.kind == Kind::label) {
      lexer_.fail("this address starts with a name that is not declared");
    } else if (base.kind != Kind::integer) {
      lexer_.fail("an address must start with a register, a variable or an integer");
    }
    while (lexer_.accept(",")) {
      address.elements.push_back(parseValue());
      lexer_.checkLimit(address.elements.size(), limits::operands, "the number of operands");
    }
    lexer_.expect("]");
    return address;
  }

  Operand parseScalar() {
    if (lexer_.at("!") || lexer_.at("-")) {
      Lexer ahead = lexer_;
      ahead.take();
      if (!atConstant(ahead)) return parseNegated();
    }
    if (atConstant(lexer_)) {
      lexer_.countItem();
      return parseConstant(lexer_);
    }
    if (!lexer_.at(Token::Kind::name)) lexer_.failExpecting("an operand");
    return parseNamed();
  }

  Operand parseNegated() {
    lexer_.take();
    Operand operand = parseNamed();
    if (operand.kind != Kind::reg) lexer_.fail("only a declared register or a constant can be negated");
    operand.negated = true;
    return operand;
  }

  Operand parseNamed() {
    const std::string_view name = lexer_.expectName();
    if (name == "_") return {};
    std::optional<Operand> operand = scopes_.find(name);
    if (!operand) {
      if (!isSpecialRegister(name)) return scopes_.referToLabel(name);
      Operand special{.kind = Kind::special, .name = std::string(name)};
      if (lexer_.at(Token::Kind::directive)) special.name += lexer_.take();
      return special;
    }
    if (operand->kind == Kind::localVariable || operand->kind == Kind::moduleVariable) {
      operand->value = parseOffset(lexer_);
    } else if (lexer_.at(Token::Kind::directive)) {
      if (operand->kind == Kind::vector) return parseLane(*operand);
      if (operand->kind == Kind::reg) operand->name = lexer_.takeModifier();
    }
    return std::move(*operand);
  }

  Operand parseLane(const Operand& vector) {
    const std::string_view selector = lexer_.takeModifier();
    const std::size_t position = std::string_view("xyzwrgba").find(selector);
    if (selector.size() != 1 || position == std::string_view::npos ||
        position % 4 >= vector.elements.size()) {
      lexer_.fail("this vector has no element " + quoted(selector));
    }
    return vector.elements[position % 4];
  }

  Lexer& lexer_;
  FunctionScopes& scopes_;
  bool inCall_;
};

// Users of the IR may take the shape of a call or a branch for granted.
void checkControlFlow(const Instruction& instruction, std::uint32_t line) {
  const std::vector<Operand>& operands = instruction.operands;
  if (instruction.opcode == Opcode::call) {
    const std::size_t callee = !operands.empty() && operands[0].kind == Kind::list ? 1 : 0;
    if (callee == operands.size() ||
        (operands[callee].kind != Kind::function && operands[callee].kind != Kind::reg)) {
      Lexer::failAt(line, "a call needs a declared function or register to call");
    }
  } else if (instruction.opcode == Opcode::bra && (operands.size() != 1 || operands[0].kind != Kind::label)) {
    Lexer::failAt(line, "a branch needs one label");
  }
}

}  // namespace

Instruction parseInstruction(Lexer& lexer, FunctionScopes& scopes, std::string_view name) {
  const std::uint32_t line = lexer.peek().line;
  std::string spelling(name);
  for (unsigned count = 1; lexer.at(Token::Kind::directive); ++count) {
    lexer.checkLimit(count, limits::modifiers, "the number of an instruction's modifiers");
    spelling += lexer.take();
  }
  Instruction instruction = makeInstruction(
      spelling, OperandParser(lexer, scopes, name == "call").parseList(";", &OperandParser::parseOperand));
  checkControlFlow(instruction, line);
  return instruction;
}

Operand parseGuard(Lexer& lexer, FunctionScopes& scopes) {
  const bool negated = lexer.accept("!");
  const std::string_view name = lexer.expectName();
  std::optional<Operand> guard = scopes.find(name);
  if (!guard || guard->kind != Kind::reg)
    lexer.fail("the guard " + quoted(name) + " is not a declared register");
  guard->negated = negated;
  return std::move(*guard);
}

}  // namespace adsm::ptx
