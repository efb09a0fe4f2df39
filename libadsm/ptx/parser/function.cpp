#include "libadsm/ptx/parser/function.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/parser/constant.hpp"
#include "libadsm/ptx/parser/instruction.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

bool isWordCharacter(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_' || character == '$';
}

// Whether a body may declare a module's variable or take a function's address, which matter to all kernels.
bool mayConcernOtherKernels(std::string_view body, const ModuleScope& module) {
  for (std::size_t dot = body.find('.'); dot != std::string_view::npos; dot = body.find('.', dot + 1)) {
    if (dot != 0 && isWordCharacter(body[dot - 1])) continue;  // as in ld.global
    const std::string_view rest = body.substr(dot);
    if (rest.starts_with(".global") || rest.starts_with(".const") || rest.starts_with(".calltargets"))
      return true;
  }
  // An address is taken by a name after a comma.
  for (std::size_t at = body.find(','); at != std::string_view::npos; at = body.find(',', at)) {
    for (++at; at < body.size() && body[at] <= ' ';) ++at;
    const std::string_view rest = body.substr(at);
    if (rest.starts_with('/')) return true;
    const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, isWordCharacter));
    if (word.empty()) continue;
    const auto symbol = module.symbols.find(word);
    if (symbol != module.symbols.end() && symbol->second.kind == Kind::function) return true;
  }
  return false;
}

class FunctionParser {
 public:
  FunctionParser(Lexer& lexer, ModuleScope& module)
      : lexer_(lexer), module_(module), scopes_(lexer, module, function_) {}

  void parse(Linkage linkage) {
    const Lexer start = lexer_;
    function_.linkage = linkage;
    function_.isKernel = lexer_.take() == ".entry";
    if (lexer_.accept(".attribute")) parseAttributes(lexer_);
    if (!function_.isKernel) function_.results = parseParameters();
    const std::string_view name = lexer_.expectName();
    function_.name = name;
    const std::uint32_t index = declare(name);
    function_.parameters = parseParameters();
    if (function_.isKernel) checkKernelParameters();
    parseDirectives();

    function_.defined = lexer_.at("{");
    const bool definedBefore = module_.module.functions[index].defined || module_.skipped.contains(name);
    if (!function_.defined) {
      lexer_.expect(";");
    } else if (definedBefore) {
      lexer_.fail(quoted(name) + " is defined twice");
    } else if (skipUnwantedBody()) {
      function_.defined = false;
      const SymbolCounts declared{module_.module.functions.size(), module_.module.variables.size()};
      module_.skipped.emplace(name, SkippedKernel{start, linkage, declared});
    } else {
      parseBody();
    }
    if (!definedBefore) module_.module.functions[index] = std::move(function_);
  }

 private:
  std::uint32_t declare(std::string_view name) {
    std::vector<Function>& functions = module_.module.functions;
    const auto [symbol, isNew] =
        module_.symbols.emplace(name, Symbol{Kind::function, static_cast<std::uint32_t>(functions.size())});
    if (symbol->second.kind != Kind::function)
      lexer_.fail(quoted(name) + " is both a variable and a function");
    if (isNew) functions.emplace_back();
    return symbol->second.index;
  }

  // Calls parseItem for each item of a list in parentheses, if one is next.
  void parseSignatureList(auto parseItem) {
    if (!lexer_.accept("(") || lexer_.accept(")")) return;
    do {
      const Specifiers specifiers = parseSpecifiers(lexer_);
      if (!specifiers.isRegister && specifiers.variable.space != Space::param) {
        lexer_.fail("a parameter must be in .param or .reg space");
      }
      parseItem(specifiers, lexer_.expectName());
    } while (lexer_.accept(","));
    lexer_.expect(")");
  }

  std::vector<Operand> parseParameters() {
    std::vector<Operand> parameters;
    parseSignatureList([&](const Specifiers& specifiers, std::string_view name) {
      if (specifiers.isRegister) {
        if (function_.isKernel || specifiers.vectorWidth != 1)
          lexer_.fail(quoted(name) + " must be in .param space");
        scopes_.declareRegister(name, specifiers.variable.type, 1);
      } else {
        scopes_.declareVariable(name, parseVariable(lexer_, module_, specifiers, name));
      }
      parameters.push_back(*scopes_.find(name));
    });
    return parameters;
  }

  void checkKernelParameters() const {
    // Slot by slot, so that an offset is refused before a later one can wrap around.
    for (const ParameterLayout::Slot& slot : parameterLayout(function_).slots) {
      lexer_.checkLimit(slot.offset + slot.size, limits::parameterBytes,
                        "the size of a kernel's parameters in bytes");
    }
  }

  void parseDirectives() {
    while (lexer_.at(Token::Kind::directive)) {
      if (lexer_.accept(".pragma")) {
        parsePragmas(lexer_);
        continue;
      }
      Directive& directive = function_.directives.emplace_back(Directive{std::string(lexer_.takeModifier())});
      if (!lexer_.at(Token::Kind::number)) continue;
      do {
        directive.values.push_back(parseCount(lexer_, UINT32_MAX, "a directive's value"));
      } while (lexer_.accept(","));
    }
  }

  bool skipUnwantedBody() {
    if (!function_.isKernel || !module_.skipsKernels) return false;
    Lexer ahead = lexer_;
    if (mayConcernOtherKernels(ahead.skipBraces(), module_)) return false;
    lexer_ = ahead;
    return true;
  }

  void parseBody() {
    const std::size_t outside = scopes_.depth();
    do {
      if (lexer_.accept("{")) {
        scopes_.open();
      } else if (lexer_.accept("}")) {
        scopes_.close();
      } else if (lexer_.at(Token::Kind::directive)) {
        parseBodyDirective();
      } else if (!lexer_.accept(";")) {
        parseStatement();
      }
    } while (scopes_.depth() > outside);
    scopes_.resolveLabels();
  }

  void parseBodyDirective() {
    if (lexer_.accept(".loc")) {
      parseLocation();
    } else if (lexer_.accept(".pragma")) {
      for (std::string& pragma : parsePragmas(lexer_)) pragmas_.push_back(std::move(pragma));
    } else {
      parseDeclaration();
    }
  }

  // Code that was inlined from another file, such as CUDA's atomicAdd, is placed at the call.
  void parseLocation() {
    const SourcePosition stated = source_ = parsePosition();
    while (lexer_.accept(",")) {
      if (lexer_.accept("inlined_at")) {
        const SourcePosition call = parsePosition();
        const auto known = placed_.find({call.file, call.line});
        const SourcePosition caller = known != placed_.end() ? known->second : call;
        if (caller.file != stated.file) source_ = caller;
      } else {
        lexer_.expect("function_name");
        lexer_.take();
        parseOffset(lexer_);
      }
    }
    placed_[{stated.file, stated.line}] = source_;
  }

  SourcePosition parsePosition() {
    SourcePosition position;
    position.file = parseCount(lexer_, UINT32_MAX, "a file's number");
    position.line = parseCount(lexer_, UINT32_MAX, "a line's number");
    parseCount(lexer_, UINT32_MAX, "a column's number");
    return position;
  }

  void parseDeclaration() {
    const Specifiers specifiers = parseSpecifiers(lexer_);
    const Variable& common = specifiers.variable;
    do {
      const std::string_view name = lexer_.expectName();
      if (specifiers.isRegister && lexer_.accept("<")) {
        const std::uint64_t count = parseCount(lexer_, limits::registers, "the number of registers");
        scopes_.declareRegisters(name, count, common.type, specifiers.vectorWidth);
        lexer_.expect(">");
      } else if (specifiers.isRegister) {
        scopes_.declareRegister(name, common.type, specifiers.vectorWidth);
      } else if (common.space == Space::global || common.space == Space::constant) {
        hoist(name, parseVariable(lexer_, module_, specifiers, name));
      } else {
        scopes_.declareVariable(name, parseVariable(lexer_, module_, specifiers, name));
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  // A .global or .const variable lives as long as the module, wherever it is declared.
  void hoist(std::string_view name, Variable variable) {
    std::vector<Variable>& variables = module_.module.variables;
    const Symbol symbol{Kind::moduleVariable, static_cast<std::uint32_t>(variables.size())};
    variable.name = scopes_.uniqueName(name) + "$static" + std::to_string(symbol.index);
    variables.push_back(std::move(variable));
    scopes_.declareAlias(name, symbol);
  }

  void parseStatement() {
    const std::uint32_t line = lexer_.peek().line;
    std::optional<Operand> guard;
    if (lexer_.accept("@")) guard = parseGuard(lexer_, scopes_);
    if (!lexer_.at(Token::Kind::name)) lexer_.failExpecting("an instruction");
    const std::string_view name = lexer_.take();
    if (!guard && lexer_.accept(":")) return parseLabelled(name);

    Instruction& instruction = function_.body.emplace_back(parseInstruction(lexer_, scopes_, name));
    instruction.guard = std::move(guard);
    instruction.line = line;
    instruction.source = source_;
    instruction.pragmas = std::exchange(pragmas_, {});
  }

  void parseLabelled(std::string_view name) {
    if (lexer_.accept(".callprototype")) return scopes_.declarePrototype(name, parsePrototype());
    Label label;
    if (lexer_.at(".branchtargets") || lexer_.at(".calltargets")) {
      const bool calls = lexer_.take() == ".calltargets";
      do {
        const std::string_view target = lexer_.expectName();
        label.targets.push_back(calls ? findFunction(target) : scopes_.referToLabel(target));
      } while (lexer_.accept(","));
      lexer_.expect(";");
    } else {
      label.position = function_.body.size();
    }
    scopes_.declareLabel(name, std::move(label));
  }

  Operand findFunction(std::string_view name) {
    std::optional<Operand> operand = scopes_.find(name);
    if (!operand || operand->kind != Kind::function)
      lexer_.fail(quoted(name) + " is not a declared function");
    return std::move(*operand);
  }

  Prototype parsePrototype() {
    const auto parseList = [&](std::vector<Variable>& list) {
      parseSignatureList([&](const Specifiers& specifiers, std::string_view name) {
        list.push_back(parseVariable(lexer_, module_, specifiers, name));
      });
    };
    Prototype prototype;
    parseList(prototype.results);
    lexer_.expect("_");
    parseList(prototype.parameters);
    while (lexer_.at(Token::Kind::directive) || lexer_.at(Token::Kind::number))
      lexer_.take();  // such as .noreturn
    lexer_.expect(";");
    return prototype;
  }

  Lexer& lexer_;
  ModuleScope& module_;
  Function function_;
  FunctionScopes scopes_;
  SourcePosition source_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, SourcePosition> placed_;  // by the file and line stated
  std::vector<std::string> pragmas_;                                          // for the next instruction
};

}  // namespace

void parseFunction(Lexer& lexer, ModuleScope& scope, Linkage linkage) {
  FunctionParser(lexer, scope).parse(linkage);
}

}  // namespace adsm::ptx
