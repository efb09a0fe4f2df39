#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/lazy_module.hpp"
#include "libadsm/ptx/parser/constant.hpp"
#include "libadsm/ptx/parser/function.hpp"
#include "libadsm/ptx/parser/header.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

class ModuleParser {
 public:
  ModuleParser(std::string_view text, bool skipsKernels)
      : lexer_(text), scope_{.skipsKernels = skipsKernels} {
    module_ = parseHeader(lexer_);
    while (!lexer_.at(Token::Kind::end)) parseDirective();
    if (!aliases_.empty()) walkModule(module_, [this](Operand& operand) { resolveAlias(operand); });
    for (const auto& [alias, function] : aliases_) {
      if (!module_.functions[alias].defined) module_.functions[alias].linkage = Linkage::external;
    }
    scope_.skipsKernels = false;
  }

  Module& module() { return module_; }

  // Returns whether the kernel had been skipped.
  bool readSkipped(std::string_view name) {
    auto entry = scope_.skipped.extract(name);
    if (entry.empty()) return false;
    lexer_.moveTo(entry.mapped().start);
    scope_.visible = entry.mapped().declared;
    try {
      parseFunction(lexer_, scope_, entry.mapped().linkage);
    } catch (...) {
      scope_.skipped.insert(std::move(entry));  // so that the next attempt names the cause too
      throw;
    }
    walkFunction(module_.functions[scope_.symbols.at(name).index],
                 [this](Operand& operand) { resolveAlias(operand); });
    return true;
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

  void resolveAlias(Operand& operand) const {
    if (operand.kind != Kind::function) return;
    if (const auto found = aliases_.find(operand.index); found != aliases_.end())
      operand.index = found->second;
  }

  Lexer lexer_;
  ModuleScope scope_;
  Module& module_ = scope_.module;
  std::unordered_map<std::uint32_t, std::uint32_t> aliases_;
};

}  // namespace

Module parse(std::string_view text) {
  return std::move(ModuleParser(text, false).module());
}

struct LazyModule::File {
  explicit File(std::string content) : text(std::move(content)), parser(text, true) {}

  std::string text;
  ModuleParser parser;
};

LazyModule::LazyModule(std::vector<std::string> texts) {
  for (std::string& text : texts) files_.push_back(std::make_unique<File>(std::move(text)));
  if (files_.size() != 1) linked_ = linkFiles();
}

LazyModule::~LazyModule() = default;

const Module& LazyModule::module() const {
  return files_.size() == 1 ? files_.front()->parser.module() : linked_;
}

void LazyModule::readKernel(std::string_view name) {
  bool isNew = false;
  for (const std::unique_ptr<File>& file : files_) isNew |= file->parser.readSkipped(name);
  const std::optional<std::uint32_t> index = linked_.findFunction(name);
  if (isNew && index) linked_.functions[*index] = std::move(linkFiles().functions[*index]);
}

Module LazyModule::linkFiles() const {
  std::vector<Module> modules;
  modules.reserve(files_.size());
  for (const std::unique_ptr<File>& file : files_) modules.push_back(file->parser.module());
  return link(std::move(modules));
}

}  // namespace adsm::ptx
