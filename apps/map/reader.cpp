#include "apps/map/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "apps/map/cursors.hpp"
#include "apps/map/preprocessed.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;

Node unsupported(Node node, std::string what) {
  node.kind = Kind::unsupported;
  node.text = std::move(what);
  return node;
}

class Reader {
 public:
  explicit Reader(Unit& unit) : unit_(unit) {}

  void readFunction(CXCursor cursor) {
    Function& function = unit_.functions.emplace_back();
    function.name = take(clang_getCursorSpelling(cursor));
    function.result = typeOf(clang_getCursorResultType(cursor));
    for (int index = 0; index < clang_Cursor_getNumArguments(cursor); ++index)
      function.parameters.push_back(variableOf(clang_Cursor_getArgument(cursor, index)));
    for (const CXCursor child : childrenOf(cursor)) {
      if (child.kind == CXCursor_CompoundStmt) function.body = read(child);
      function.isReplaceable |=
          clang_isAttribute(child.kind) != 0 && textOf(locate(child)).find("weak") != std::string::npos;
    }
    function.isReplaceable |= clang_Cursor_isVariadic(cursor) != 0;
  }

 private:
  std::string_view textOf(const Location& at) const {
    return std::string_view(unit_.text).substr(at.begin, at.end - at.begin);
  }

  Variable* variableOf(CXCursor declaration) {
    const unsigned offset = offsetOf(clang_getCursorLocation(clang_getCanonicalCursor(declaration)));
    Variable*& known = variables_[offset];
    if (known != nullptr) return known;
    const std::string name = take(clang_getCursorSpelling(declaration));
    Type type = typeOf(clang_getCursorType(declaration));
    if (declaration.kind == CXCursor_ParmDecl && type.kind == Type::Kind::array)
      type = {Type::Kind::pointer, false, sizeof(void*), 1, type.element};
    // An attribute may be `cleanup`, which takes the address.
    const bool escapes = clang_Cursor_hasVarDeclGlobalStorage(declaration) == 1 ||
                         (declaration.kind == CXCursor_VarDecl && clang_Cursor_hasAttrs(declaration) != 0);
    const bool isRegister = clang_Cursor_getStorageClass(declaration) == CX_SC_Register;
    if (isRegister && (escapes || type.kind == Type::Kind::record)) type = {};
    return known = &unit_.variables.emplace_back(Variable{name, name, type, offset, escapes});
  }

  Node read(CXCursor cursor, int depth = 0) {
    constexpr int deepest = 400;  // every pass over the tree is recursive
    Node node{.at = locate(cursor)};
    if (depth == deepest) {
      unit_.functions.back().unreadable = "is in a function that is nested too deeply";
      return unsupported(std::move(node), "is nested too deeply");
    }
    const bool isExpression = clang_isExpression(cursor.kind) != 0;
    if (isExpression) node.type = typeOf(clang_getCursorType(cursor));
    for (const CXCursor child : childrenOf(cursor)) {
      if (clang_isExpression(child.kind) != 0 || clang_isStatement(child.kind) != 0 ||
          child.kind == CXCursor_VarDecl || child.kind == CXCursor_TypedefDecl)
        node.children.push_back(read(child, depth + 1));
    }
    if (cursor.kind == CXCursor_VarDecl) return declaration(std::move(node), cursor);
    if (!isExpression) return statement(std::move(node), cursor);

    node = expression(std::move(node), cursor);
    const auto isConstant = [](const Node& child) { return child.kind == Kind::constant; };
    if (node.type.isInteger() && !node.children.empty() && std::ranges::all_of(node.children, isConstant) &&
        (node.kind == Kind::binary || node.kind == Kind::unary || node.kind == Kind::cast ||
         node.kind == Kind::conditional)) {
      return evaluated(std::move(node), cursor);
    }
    const CXType type = clang_getCursorType(cursor);
    const bool isFunction = clang_getResultType(type).kind != CXType_Invalid;
    if (node.type.kind != Type::Kind::other || isFunction || type.kind == CXType_Void ||
        node.kind == Kind::unsupported)
      return node;
    return unsupported(std::move(node), fmt::format("uses the type {}", take(clang_getTypeSpelling(type))));
  }

  Node declaration(Node node, CXCursor cursor) {
    node.kind = Kind::declaration;
    node.variable = variableOf(cursor);
    const Type& type = node.variable->type;
    const bool hasValue = clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(cursor)) == 0;
    if (clang_Cursor_hasVarDeclGlobalStorage(cursor) == 1 || clang_Cursor_hasAttrs(cursor) != 0)
      return unsupported(std::move(node), "declares a static variable, or one with an attribute");
    if (type.kind == Type::Kind::array && type.bytes != 0 && !hasValue) {
      node.children.clear();
    } else if (!(type.isNumber() || type.kind == Type::Kind::pointer) ||
               node.children.size() != (hasValue ? 1 : 0)) {
      return unsupported(
          std::move(node),
          fmt::format("declares a {}", take(clang_getTypeSpelling(clang_getCursorType(cursor)))));
    }
    return node;
  }

  Node statement(Node node, CXCursor cursor) {
    Function& function = unit_.functions.back();
    const auto as = [&](Kind kind, const char* text = "") {
      node.kind = kind;
      node.text = text;
      if (!node.children.empty())
        node.at.end = std::max(node.at.end, endOfStatement(unit_.text, node.children.back().at.end));
      return std::move(node);
    };
    switch (cursor.kind) {
      case CXCursor_CompoundStmt: return block(std::move(node));
      case CXCursor_DeclStmt: {
        const std::size_t declared = childrenOf(cursor).size();
        if (declared != node.children.size())
          return unsupported(std::move(node), "declares a type or a function");
        node.kind = Kind::block;
        node.text = declarations;
        return node;
      }
      case CXCursor_IfStmt: return as(Kind::ifElse);
      case CXCursor_ForStmt: fillMissingClauses(node); return as(Kind::forLoop);
      case CXCursor_WhileStmt: return as(Kind::whileLoop);
      case CXCursor_DoStmt: node.kind = Kind::doLoop; return node;
      case CXCursor_BreakStmt: return as(Kind::jump, "break");
      case CXCursor_ContinueStmt: return as(Kind::jump, "continue");
      case CXCursor_ReturnStmt: return as(Kind::jump, "return");
      case CXCursor_NullStmt:
        if (textOf(node.at) != ";") function.unreadable = "is in a function that libclang cannot read";
        return node;
      case CXCursor_GotoStmt:
      case CXCursor_IndirectGotoStmt:
      case CXCursor_LabelStmt:
        function.hasJumps = true;
        return unsupported(std::move(node), "has a goto or a label");
      case CXCursor_SwitchStmt:
      case CXCursor_CaseStmt:
      case CXCursor_DefaultStmt:
        function.hasJumps = true;
        return unsupported(std::move(node), "has a switch");
      case CXCursor_GCCAsmStmt: return unsupported(std::move(node), "has an asm statement");
      default:
        if (textOf(node.at).starts_with("#pragma omp"))
          function.unreadable = "is in a function that uses OpenMP";
        // A loop pragma, or an attribute such as fallthrough.
        if (cursor.kind == CXCursor_UnexposedStmt && node.children.size() == 1)
          return std::move(node.children[0]);
        return unsupported(std::move(node), "has a kind of statement that is not supported");
    }
  }

  // Declarations join the block. libclang drops a statement that it cannot read, which leaves a gap in the
  // text.
  Node block(Node node) {
    std::vector<Node> statements;
    unsigned covered = node.at.begin + 1;
    const auto cover = [&](unsigned begin, unsigned end) {
      // A statement that ends in a compound literal's brace still has its semicolon to come.
      covered = skipBlanks(unit_.text, covered);
      if (covered < begin && unit_.text[covered] == ';') covered = skipBlanks(unit_.text, covered + 1);
      if (covered < begin && unit_.functions.back().unreadable.empty())
        unit_.functions.back().unreadable = "is in a function that libclang cannot read";
      covered = end;
    };
    for (Node& child : node.children) {
      child.at.end = endOfStatement(unit_.text, child.at.end);
      cover(child.at.begin, child.at.end);
      if (child.is(Kind::block, declarations)) {
        std::ranges::move(child.children, std::back_inserter(statements));
      } else {
        statements.push_back(std::move(child));
      }
    }
    cover(node.at.end - 1, node.at.end);
    node.kind = Kind::block;
    node.children = std::move(statements);
    return node;
  }

  // libclang lists only the clauses that are there; the semicolons tell which.
  void fillMissingClauses(Node& loop) const {
    unsigned position = unit_.text.find('(', loop.at.begin) + 1;
    for (std::size_t clause = 0; clause < 3 && loop.children.size() < 4; ++clause) {
      position = skipBlanks(unit_.text, position);
      if (unit_.text[position] == ';' || unit_.text[position] == ')') {
        loop.children.insert(loop.children.begin() + static_cast<long>(clause), Node{.at = loop.at});
        ++position;
      } else {
        const unsigned end = loop[clause].at.end;
        position = unit_.text[end - 1] == ';' ? end : skipBlanks(unit_.text, end) + 1;
      }
    }
  }

  Node expression(Node node, CXCursor cursor) {
    const auto as = [&](Kind kind, std::string text = {}) {
      node.kind = kind;
      node.text = std::move(text);
      return std::move(node);
    };
    switch (cursor.kind) {
      case CXCursor_IntegerLiteral:
      case CXCursor_FloatingLiteral:
      case CXCursor_CharacterLiteral:
      case CXCursor_UnaryExpr:
        return evaluated(unsupported(std::move(node), "takes the size of a variable-length array"), cursor);
      case CXCursor_ParenExpr:
        if (node.children.size() != 1) break;
        node.children[0].at = node.at;
        return std::move(node.children[0]);
      case CXCursor_DeclRefExpr: return reference(std::move(node), cursor);
      case CXCursor_UnexposedExpr:
        if (node.children.size() != 1 || node[0].at.begin != node.at.begin || node[0].at.end != node.at.end)
          break;
        return cast(as(Kind::cast));
      case CXCursor_CStyleCastExpr:
        if (node.children.size() != 1) break;
        return cast(as(Kind::cast, "explicit"));
      case CXCursor_UnaryOperator: return unary(std::move(node), clang_getCursorUnaryOperatorKind(cursor));
      case CXCursor_BinaryOperator:
      case CXCursor_CompoundAssignOperator: {
        const CXBinaryOperatorKind operation = clang_getCursorBinaryOperatorKind(cursor);
        const bool assigns = operation >= CXBinaryOperator_Assign && operation <= CXBinaryOperator_OrAssign;
        return as(assigns ? Kind::assignment : Kind::binary,
                  take(clang_getBinaryOperatorKindSpelling(operation)));
      }
      case CXCursor_ConditionalOperator: return as(Kind::conditional);
      case CXCursor_ArraySubscriptExpr:
        if (node[1].type.isAddress()) std::swap(node.children[0], node.children[1]);
        return as(Kind::subscript);
      case CXCursor_MemberRefExpr: return member(std::move(node), clang_getCursorReferenced(cursor));
      case CXCursor_CallExpr: return call(std::move(node), cursor);
      default: break;
    }
    return unsupported(std::move(node), "has a kind of expression that is not supported");
  }

  Node reference(Node node, CXCursor cursor) {
    const CXCursor target = clang_getCursorReferenced(cursor);
    if (target.kind == CXCursor_EnumConstantDecl)
      return evaluated(unsupported(std::move(node), "has a bad constant"), cursor);
    if (target.kind != CXCursor_VarDecl && target.kind != CXCursor_ParmDecl)
      return unsupported(std::move(node), "uses a function's address");
    node.kind = Kind::variable;
    node.variable = variableOf(target);
    if (node.variable->type.kind == Type::Kind::other) node.type = {};
    // A constant can be a loop's step, and a function that uses one still only computes.
    const bool isFixed = (node.type.isInteger() || (node.type.isNumber() && node.variable->escapes)) &&
                         clang_isConstQualifiedType(clang_getCursorType(target)) != 0 &&
                         clang_Cursor_hasAttrs(target) == 0;
    if (isFixed) return evaluated(std::move(node), cursor);
    return node;
  }

  static Node cast(Node node) {
    const Type& from = node[0].type;
    const bool keepsRows = from.isAddress() && node.type.isAddress() && node.text.empty() &&
                           from.element->kind == Type::Kind::array &&
                           node.type.element->kind == Type::Kind::array &&
                           from.element->bytes == node.type.element->bytes && node[0].kind != Kind::cast;
    if (node[0].kind == Kind::unsupported || from.sameAs(node.type) || keepsRows ||
        (from.isAddress() && node.type.isAddress() && node.text.empty() &&
         node.type.element->kind == Type::Kind::other && from.element->kind == Type::Kind::other)) {
      node.children[0].at = node.at;
      return std::move(node.children[0]);
    }
    if (node[0].kind == Kind::constant && from.isInteger() && node.type.isAddress() && node[0].value == 0)
      return {Kind::constant, node.type, "0", 0, nullptr, {}, node.at};
    if (node[0].kind == Kind::constant && node[0].text == "0" && node.type.isAddress())
      return std::move(node.children[0]);
    return from.isNumber() && node.type.isNumber()
               ? node
               : unsupported(std::move(node), "casts a pointer, or casts to void");
  }

  Node unary(Node node, CXUnaryOperatorKind operation) {
    node.kind = operation == CXUnaryOperator_PostInc || operation == CXUnaryOperator_PostDec ? Kind::postfix
                                                                                             : Kind::unary;
    node.text = take(clang_getUnaryOperatorKindSpelling(operation));
    if (operation == CXUnaryOperator_Extension) {
      node.children[0].at = node.at;
      return std::move(node.children[0]);
    }
    if (operation == CXUnaryOperator_Deref) return dereferenced(std::move(node));
    if (operation == CXUnaryOperator_AddrOf && node[0].variable != nullptr)
      const_cast<Variable*>(node[0].variable)->escapes = true;
    if (operation > CXUnaryOperator_LNot || (node.isStep() && node.type.kind == Type::Kind::boolean))
      return unsupported(std::move(node), "has an operator that is not supported");
    return node;
  }

  Node member(Node node, CXCursor field) {
    const std::string name = take(clang_getCursorSpelling(field));
    if (node.children.size() != 1 || field.kind != CXCursor_FieldDecl ||
        clang_Cursor_isBitField(field) != 0 ||
        clang_Cursor_isAnonymousRecordDecl(clang_getCursorSemanticParent(field)) != 0 || name.empty()) {
      return unsupported(std::move(node), "uses a bit-field or an anonymous member");
    }
    node.text = name;
    node.value = clang_getCursorSemanticParent(field).kind == CXCursor_StructDecl
                     ? clang_Cursor_getOffsetOfField(field) / 8
                     : -1;
    if (node[0].kind == Kind::variable) {
      const Variable* parent = node[0].variable;
      const Variable*& known = members_[{parent, name}];
      if (known == nullptr) {
        known = &unit_.variables.emplace_back(Variable{
            parent->name + '_' + name, parent->hostText + (parent->type.isAddress() ? "->" : ".") + name,
            node.type, parent->declaredAt, true, parent});
      }
      // The child stays, as a use of the parent.
      node.kind = Kind::variable;
      node.variable = known;
      return node;
    }
    return asField(std::move(node));
  }

  Node call(Node node, CXCursor cursor) {
    const CXCursor target = clang_getCursorReferenced(cursor);
    if (target.kind != CXCursor_FunctionDecl || node.children.empty() || !node[0].children.empty())
      return unsupported(std::move(node), "calls a function through a pointer");
    node.kind = Kind::call;
    node.text = take(clang_getCursorSpelling(target));
    node.children.erase(node.children.begin());
    static const std::set<std::string> constants = {"__builtin_inf",      "__builtin_inff",
                                                    "__builtin_huge_val", "__builtin_huge_valf",
                                                    "__builtin_nan",      "__builtin_nanf"};
    static const std::set<std::string> environment = {
        "fesetround",      "fetestexcept", "feenableexcept",         "fesetenv",
        "fegetexceptflag", "feupdateenv",  "__builtin_ia32_ldmxcsr", "_mm_setcsr"};
    // As an argument, as in strerror(errno), it tells of some other call's failure.
    errnoUses_ += static_cast<int>(node.text == "__errno_location");
    for (const Node& argument : node.children)
      errnoUses_ -= static_cast<int>(argument.kind == Kind::subscript &&
                                     argument[0].is(Kind::call, "__errno_location") &&
                                     node.text.starts_with("strerror"));
    unit_.readsErrno = errnoUses_ != 0;
    unit_.usesFloatEnvironment |= environment.contains(node.text);
    unit_.functions.back().hasJumps |=
        node.text.find("setjmp") != std::string::npos || node.text == "getcontext";
    if (node.text == "__builtin_expect" && node.children.size() == 2) return std::move(node.children[0]);
    return constants.contains(node.text) ? evaluated(std::move(node), cursor) : node;
  }

  static constexpr const char* declarations = "declarations";

  Unit& unit_;
  int errnoUses_ = 0;
  std::map<unsigned, Variable*> variables_;
  std::map<std::pair<const Variable*, std::string>, const Variable*> members_;
};

// GCC's system headers have a few things that Clang lacks. Errors there do no harm, since what depends on
// them becomes unsupported; an error elsewhere may have changed the meaning of the code.
void noteErrors(CXTranslationUnit parsed, Unit& unit) {
  for (unsigned index = 0; index < clang_getNumDiagnostics(parsed); ++index) {
    const std::unique_ptr<void, void (*)(void*)> diagnostic(clang_getDiagnostic(parsed, index),
                                                            clang_disposeDiagnostic);
    const CXSourceLocation location = clang_getDiagnosticLocation(diagnostic.get());
    if (clang_getDiagnosticSeverity(diagnostic.get()) < CXDiagnostic_Error ||
        clang_Location_isInSystemHeader(location) != 0)
      continue;
    const auto holds = [&](const Function& function) {
      return function.body.at.contains(offsetOf(location));
    };
    const bool isLocal = std::ranges::any_of(unit.functions, holds);
    for (Function& function : unit.functions) {
      if (isLocal ? holds(function) : function.body.at.end > offsetOf(location))
        function.unreadable =
            "is in code that libclang cannot read: " + take(clang_getDiagnosticSpelling(diagnostic.get()));
    }
  }
}

}  // namespace

Unit readUnit(std::string text, const std::vector<std::string>& flags) {
  Unit unit{.text = std::move(text)};
  std::vector<const char*> arguments = {"-xc",
                                        "-undef",
                                        "-nostdinc",
                                        "-w",
                                        "-ferror-limit=0",
                                        "-Wno-everything",
                                        "-D_Float32=float",
                                        "-D_Float64=double",
                                        "-D_Float32x=double",
                                        "-D_Float64x=long double",
                                        "-D_Float128=long double",
                                        "-D__malloc__(...)="};
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  const std::unique_ptr<void, void (*)(void*)> index(clang_createIndex(0, 0), clang_disposeIndex);
  CXUnsavedFile file{"preprocessed.c", unit.text.data(), unit.text.size()};
  const std::unique_ptr<CXTranslationUnitImpl, void (*)(CXTranslationUnit)> parsed(
      clang_parseTranslationUnit(index.get(), file.Filename, arguments.data(),
                                 static_cast<int>(arguments.size()), &file, 1, CXTranslationUnit_KeepGoing),
      clang_disposeTranslationUnit);
  if (!parsed) throw Refusal{"libclang cannot read the file"};

  Reader reader(unit);
  for (const CXCursor cursor : childrenOf(clang_getTranslationUnitCursor(parsed.get()))) {
    if (cursor.kind == CXCursor_FunctionDecl && clang_isCursorDefinition(cursor) != 0 &&
        clang_Location_isInSystemHeader(clang_getCursorLocation(cursor)) == 0) {
      reader.readFunction(cursor);
    }
  }
  noteErrors(parsed.get(), unit);
  return unit;
}

}  // namespace adsm::map
