#include "apps/map/print_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <climits>

namespace adsm::map {
namespace {

using Kind = Node::Kind;

enum Precedence : int { comma = 1, assigning, choosing, prefix = 14, primary };

int precedenceOf(const std::string& operation) {
  static const std::map<std::string, int> table = {
      {",", comma}, {"||", 4}, {"&&", 5}, {"|", 6},   {"^", 7},   {"&", 8},   {"==", 9},
      {"!=", 9},    {"<", 10}, {">", 10}, {"<=", 10}, {">=", 10}, {"<<", 11}, {">>", 11},
      {"+", 12},    {"-", 12}, {"*", 13}, {"/", 13},  {"%", 13}};
  return table.at(operation);
}

struct Text {
  std::string text;
  int precedence = primary;
};

std::string spell(const SourcePrinter& printer, const Type& type) {
  return printer.forHost && type.kind == Type::Kind::boolean ? "_Bool" : type.spelling();
}

Text literal(const SourcePrinter& printer, const Node& node) {
  if (!node.text.empty()) return {node.text, node.text.starts_with('-') ? prefix : primary};
  const Type& type = node.type;
  if (type.bytes < 4) return {fmt::format("({}){}", spell(printer, type), node.value), prefix};
  const char* suffix = type.bytes == 8 ? "L" : "";
  if (!type.isSigned) {
    return {fmt::format(
        "{}U{}", type.bytes == 8 ? static_cast<unsigned long>(node.value) : static_cast<unsigned>(node.value),
        suffix)};
  }
  if (node.value == (type.bytes == 8 ? LONG_MIN : INT_MIN))
    return {fmt::format("({}{} - 1)", node.value + 1, suffix)};
  return {fmt::format("{}{}", node.value, suffix), node.value < 0 ? prefix : primary};
}

// Under -fwrapv, which nvcc lacks, signed arithmetic is done unsigned.
bool mustWrap(const SourcePrinter& printer, const Type& type, const std::string& operation) {
  return printer.wraps && type.kind == Type::Kind::integer && type.isSigned &&
         (operation == "+" || operation == "-" || operation == "*");
}

std::string asUnsigned(const SourcePrinter& printer, const Node& node, long bytes) {
  return fmt::format("({}){}", bytes == 8 ? "unsigned long" : "unsigned", printer.expression(node, prefix));
}

Text call(const SourcePrinter& printer, const Node& node) {
  // C++ would choose an overload by the type that an argument had before C converted it.
  std::vector<std::string> arguments;
  for (const Node& argument : node.children) {
    const bool mayDiffer =
        argument.is(Kind::cast, "") || (argument.type.isInteger() && !argument.children.empty());
    arguments.push_back(
        mayDiffer ? fmt::format("({}){}", argument.type.spelling(), printer.expression(argument, prefix))
                  : printer.expression(argument, assigning));
  }
  return {fmt::format("{}({})", printer.callee(node), join(arguments))};
}

Text print(const SourcePrinter& printer, const Node& node) {
  const auto operand = [&](int index, int least) { return printer.expression(node[index], least); };
  switch (node.kind) {
    case Kind::constant: return literal(printer, node);
    case Kind::unary: {
      if (node.text == "-" && mustWrap(printer, node.type, node.text))
        return {fmt::format("({})-{}", node.type.spelling(), asUnsigned(printer, node[0], node.type.bytes)),
                prefix};
      return {node.text + operand(0, primary), prefix};
    }
    case Kind::postfix: return {operand(0, primary) + node.text};
    case Kind::binary: {
      if (mustWrap(printer, node.type, node.text)) {
        return {
            fmt::format("({})({} {} {})", node.type.spelling(), asUnsigned(printer, node[0], node.type.bytes),
                        node.text, asUnsigned(printer, node[1], node.type.bytes)),
            prefix};
      }
      const int own = precedenceOf(node.text);
      return {
          fmt::format("{}{}{} {}", operand(0, own), own == comma ? "" : " ", node.text, operand(1, own + 1)),
          own};
    }
    case Kind::assignment: {
      const bool wraps = node.type.isInteger() && mustWrap(printer, node[1].type, node.text.substr(0, 1));
      return {fmt::format("{} {} {}", operand(0, prefix), node.text,
                          wraps ? asUnsigned(printer, node[1], node[1].type.bytes) : operand(1, assigning)),
              assigning};
    }
    case Kind::conditional:
      return {
          fmt::format("{} ? {} : {}", operand(0, choosing + 1), operand(1, choosing), operand(2, choosing)),
          choosing};
    case Kind::cast:
      if (node.text.empty()) return print(printer, node[0]);
      return {fmt::format("({}){}", spell(printer, node.type), operand(0, prefix)), prefix};
    case Kind::call: return call(printer, node);
    case Kind::declaration:
      if (node.children.empty()) return {};
      return {fmt::format("{} = {}", printer.place(node), operand(0, assigning)), assigning};
    case Kind::block: {
      std::vector<std::string> parts;
      for (const Node& child : node.children) {
        if (std::string part = printer.expression(child); !part.empty()) parts.push_back(std::move(part));
      }
      return {join(parts), comma};
    }
    case Kind::empty: return {};
    default: {
      std::string text = printer.place(node);
      const bool isPrefixed = text.starts_with('(') || text.starts_with('*');
      return {std::move(text), isPrefixed ? prefix : primary};
    }
  }
}

bool isIdentifierLetter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

}  // namespace

void Code::line(const std::string& text) {
  text_.append(text.empty() ? 0 : 2 * depth_, ' ').append(text) += '\n';
}

void Code::open(const std::string& head) {
  line(head.empty() ? "{" : head + " {");
  ++depth_;
}

void Code::close(const std::string& tail) {
  --depth_;
  line('}' + tail);
}

void Code::reopen(const std::string& head) {
  --depth_;
  open("} " + head);
}

void Code::append(const Code& other) {
  for (std::size_t begin = 0, end = 0; begin < other.text_.size(); begin = end + 1) {
    end = other.text_.find('\n', begin);
    line(other.text_.substr(begin, end - begin));
  }
}

bool Code::mentions(const std::string& identifier) const {
  for (std::size_t at = text_.find(identifier); at != std::string::npos;
       at = text_.find(identifier, at + 1)) {
    if ((at == 0 || (!isIdentifierLetter(text_[at - 1]) && text_[at - 1] != '.')) &&
        !isIdentifierLetter(text_[at + identifier.size()]))
      return true;
  }
  return false;
}

std::string join(const std::vector<std::string>& parts, const std::string& separator) {
  std::string all;
  for (const std::string& part : parts) all.append(&part == parts.data() ? "" : separator).append(part);
  return all;
}

std::string SourcePrinter::expression(const Node& node, int leastPrecedence) const {
  Text printed = print(*this, node);
  return printed.precedence < leastPrecedence ? '(' + printed.text + ')' : std::move(printed.text);
}

void SourcePrinter::statement(const Node& node, Code& code) const {
  switch (node.kind) {
    case Kind::block:
      for (const Node& child : node.children) statement(child, code);
      return;
    case Kind::ifElse:
      code.open(fmt::format("if ({})", expression(node[0])));
      statement(node[1], code);
      if (node.children.size() == 3) {
        code.reopen("else");
        statement(node[2], code);
      }
      return code.close();
    case Kind::forLoop:
      code.open(
          fmt::format("for ({}; {}; {})", expression(node[0]), expression(node[1]), expression(node[2])));
      statement(node[3], code);
      return code.close();
    case Kind::whileLoop:
      code.open(fmt::format("while ({})", expression(node[0])));
      statement(node[1], code);
      return code.close();
    case Kind::doLoop:
      code.open("do");
      statement(node[0], code);
      return code.close(fmt::format(" while ({});", expression(node[1])));
    case Kind::jump:
      return code.line(node.text + (node.children.empty() ? "" : ' ' + expression(node[0])) + ';');
    default:
      if (const std::string text = expression(node); !text.empty()) code.line(text + ';');
  }
}

std::string hostTextOf(const Node& node) {
  return SourcePrinter{.place = [](const Node& place) { return place.variable->hostText; }, .forHost = true}
      .expression(node, assigning);
}

}  // namespace adsm::map
