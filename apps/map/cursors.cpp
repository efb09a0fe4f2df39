#include "apps/map/cursors.hpp"

#include <fmt/core.h>

#include <cmath>

namespace adsm::map {
namespace {

using Kind = Node::Kind;

std::string floatLiteral(double value, bool isFloat) {
  const char* suffix = isFloat ? "f" : "";
  if (std::isnan(value)) return fmt::format("__builtin_nan{}(\"\")", suffix);
  if (std::isinf(value)) return fmt::format("__builtin_huge_val{}()", suffix);
  const std::string digits =
      isFloat ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + suffix;
}

}  // namespace

std::string take(CXString string) {
  const char* characters = clang_getCString(string);
  std::string text = characters != nullptr ? characters : "";
  clang_disposeString(string);
  return text;
}

std::vector<CXCursor> childrenOf(CXCursor parent) {
  std::vector<CXCursor> children;
  const auto add = [](CXCursor child, CXCursor, CXClientData list) {
    static_cast<std::vector<CXCursor>*>(list)->push_back(child);
    return CXChildVisit_Continue;
  };
  clang_visitChildren(parent, add, &children);
  return children;
}

unsigned offsetOf(CXSourceLocation location) {
  unsigned offset = 0;
  clang_getExpansionLocation(location, nullptr, nullptr, nullptr, &offset);
  return offset;
}

Location locate(CXCursor cursor) {
  const CXSourceRange extent = clang_getCursorExtent(cursor);
  CXString file;
  unsigned line = 0;
  clang_getPresumedLocation(clang_getRangeStart(extent), &file, &line, nullptr);
  return {take(file), line, offsetOf(clang_getRangeStart(extent)), offsetOf(clang_getRangeEnd(extent))};
}

Type typeOf(CXType written) {
  CXType type = clang_getCanonicalType(written);
  if (type.kind == CXType_Invalid || clang_isVolatileQualifiedType(type) != 0) return {};
  if (type.kind == CXType_Enum)
    type = clang_getCanonicalType(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)));
  const auto sized = [&](Type::Kind kind, bool isSigned = false) {
    return Type{kind, isSigned, std::max<long>(clang_Type_getSizeOf(type), 0),
                std::max<long>(clang_Type_getAlignOf(type), 1)};
  };
  if (type.kind == CXType_Pointer)
    return {Type::Kind::pointer, false, sizeof(void*), 1,
            std::make_shared<Type>(typeOf(clang_getPointeeType(type)))};
  if (const CXType element = clang_getArrayElementType(type); element.kind != CXType_Invalid) {
    auto inner = std::make_shared<Type>(typeOf(element));
    const long count = type.kind == CXType_ConstantArray ? clang_getArraySize(type) : 0;
    return {Type::Kind::array, false, count * inner->bytes, inner->alignment, inner};
  }
  switch (type.kind) {
    case CXType_Bool: return sized(Type::Kind::boolean);
    case CXType_Char_U:
    case CXType_UChar:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
    case CXType_ULongLong: return sized(Type::Kind::integer);
    case CXType_Char_S:
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
    case CXType_LongLong: return sized(Type::Kind::integer, true);
    case CXType_Float:
    case CXType_Double: return sized(Type::Kind::floating, true);
    case CXType_Record: return sized(Type::Kind::record);
    default: return {};
  }
}

Node evaluated(Node node, CXCursor cursor) {
  const std::unique_ptr<void, void (*)(void*)> result(clang_Cursor_Evaluate(cursor),
                                                      clang_EvalResult_dispose);
  const CXEvalResultKind kind = result ? clang_EvalResult_getKind(result.get()) : CXEval_UnExposed;
  if (kind == CXEval_Int && node.type.isInteger())
    return {Kind::constant, node.type, {},     clang_EvalResult_getAsLongLong(result.get()),
            nullptr,        {},        node.at};
  if (kind != CXEval_Float || node.type.kind != Type::Kind::floating) return node;
  const std::string text =
      floatLiteral(clang_EvalResult_getAsDouble(result.get()), node.type.bytes == sizeof(float));
  return {Kind::constant, node.type, text, 0, nullptr, {}, node.at};
}

}  // namespace adsm::map
