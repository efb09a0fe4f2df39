#include "libadsm/ptx/parser/constant.hpp"
#include "libadsm/ptx/parser/function.hpp"
#include "libadsm/ptx/parser/header.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

class ModuleParser {
 public:
  ModuleParser(std::string_view text, std::optional<std::string_view> onlyKernel)
      : lexer_(text), scope_{.onlyKernel = onlyKernel} {}

  Module parse() {
    module_ = parseHeader(lexer_);
    while (!lexer_.at(Token::Kind::end)) parseDirective();
    resolveAliases();
    return std::move(module_);
  }

 private:
  void parseDirective() {
    if (lexer_.accept(".address_size")) {
      if (!lexer_.accept("64"))
        lexer_.fail("only 64-bit addresses are supported: compile for a 64-bit target");
    } else if (lexer_.accept(".file")) {
      parseFile();
    } else if (lexer_.accept(".section")) {
      lexer_.take();
      lexer_.skipBraces();
    } else if (lexer_.accept(".pragma")) {
      parsePragmas(lexer_);
    } else if (lexer_.accept(".alias")) {
      parseAlias();
    } else if (!lexer_.accept(";")) {
      const Linkage linkage = parseLinkage();
      if (lexer_.at(".entry") || lexer_.at(".func")) {
        parseFunction(lexer_, scope_, linkage);
      } else {
        parseVariables(linkage);
      }
    }
  }

  void parseFile() {
    SourceFile& file = module_.files.emplace_back();
    file.number = parseCount(lexer_, UINT32_MAX, "a file's number");
    file.path = lexer_.expectString();
    if (lexer_.at(Token::Kind::string))
      file.path.append("/").append(lexer_.expectString());  // after a folder
    while (lexer_.accept(",")) parseInteger(lexer_);        // the file's time and size
  }

  Linkage parseLinkage() {
    if (lexer_.accept(".visible")) return Linkage::visible;
    if (lexer_.accept(".extern")) return Linkage::external;
    if (lexer_.accept(".weak")) return Linkage::weak;
    if (lexer_.accept(".common")) return Linkage::common;
    return Linkage::internal;
  }

  void parseVariables(Linkage linkage) {
    Specifiers specifiers = parseSpecifiers(lexer_);
    if (specifiers.isRegister || specifiers.variable.space == Space::param ||
        specifiers.variable.space == Space::local) {
      lexer_.fail("only .global, .const and .shared variables can be declared outside a function");
    }
    specifiers.variable.linkage = linkage;
    do {
      // Declared first, because its initial value may hold its own address.
      const std::string_view name = lexer_.expectName();
      const auto [entry, isNew] = scope_.symbols.emplace(
          name, Symbol{Kind::moduleVariable, static_cast<std::uint32_t>(module_.variables.size())});
      const Symbol symbol = entry->second;
      if (symbol.kind != Kind::moduleVariable)
        lexer_.fail(quoted(name) + " is both a variable and a function");
      Variable variable = parseVariable(lexer_, scope_, specifiers, name);
      if (isNew) {
        module_.variables.push_back(std::move(variable));
      } else if (linkage != Linkage::external) {
        if (module_.variables[symbol.index].linkage != Linkage::external)
          lexer_.fail(quoted(name) + " is defined twice");
        module_.variables[symbol.index] = std::move(variable);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parseAlias() {
    const std::uint32_t alias = parseFunctionName();
    lexer_.expect(",");
    aliases_[alias] = parseFunctionName();
    lexer_.expect(";");
  }

  std::uint32_t parseFunctionName() {
    const auto found = scope_.symbols.find(lexer_.peek().text);
    if (found == scope_.symbols.end() || found->second.kind != Kind::function)
      lexer_.failExpecting("a declared function");
    lexer_.take();
    return found->second.index;
  }

  void resolveAliases() {
    if (aliases_.empty()) return;
    walkModule(module_, [&](Operand& operand) {
      if (operand.kind != Kind::function) return;
      if (const auto found = aliases_.find(operand.index); found != aliases_.end())
        operand.index = found->second;
    });
    for (const auto& [alias, function] : aliases_) {
      if (!module_.functions[alias].defined) module_.functions[alias].linkage = Linkage::external;
    }
  }

  Lexer lexer_;
  ModuleScope scope_;
  Module& module_ = scope_.module;
  std::unordered_map<std::uint32_t, std::uint32_t> aliases_;
};

}  // namespace

Module parse(std::string_view text) {
  return ModuleParser(text, std::nullopt).parse();
}

Module parseForKernel(std::string_view text, std::string_view kernel) {
  return ModuleParser(text, kernel).parse();
}

}  // namespace adsm::ptx
