#include "apps/map/print_isl.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace adsm::map {
namespace {

enum Precedence : int { choice = 1, either, both, comparison, sum, product, atom };

struct Text {
  std::string text;
  int precedence = atom;

  std::string atLeast(int least) const { return precedence < least ? '(' + text + ')' : text; }
};

// Of text that this file has printed.
int precedenceOf(const std::string& text) {
  int least = atom, depth = 0;
  for (const char letter : text) {
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (depth != 0) continue;
    if (letter == '*' || letter == '/' || letter == '%') least = std::min<int>(least, product);
    if (letter == '+' || letter == '-') least = std::min<int>(least, sum);
    if (letter == '?' || letter == '<' || letter == '>' || letter == '=') least = choice;
  }
  return least;
}

std::string nameOf(const AstExpression& identifier) {
  return isl_id_get_name(Id(isl_ast_expr_id_get_id(identifier)));
}

std::vector<AstExpression> operandsOf(const AstExpression& operation) {
  std::vector<AstExpression> operands(sizeOf(isl_ast_expr_op_get_n_arg(operation)));
  for (int index = 0; AstExpression & operand : operands)
    operand = isl_ast_expr_op_get_arg(operation, index++);
  return operands;
}

Text print(const AstExpression& expression, const Renaming& names) {
  if (isl_ast_expr_get_type(expression) != isl_ast_expr_op) {
    std::string text;
    if (isl_ast_expr_get_type(expression) == isl_ast_expr_id) {
      text = nameOf(expression);
      if (names.contains(text)) text = names.at(text);
    } else {
      const Value number = isl_ast_expr_int_get_val(expression);
      if (isl_val_cmp_si(Value(isl_val_abs(+number)), largestIndex << 22) > 0) throw IslFailure{};
      text = literalFor(isl_val_get_num_si(number));
    }
    return {text, precedenceOf(text)};
  }
  std::vector<Text> operands;
  for (const AstExpression& operand : operandsOf(expression)) operands.push_back(print(operand, names));
  const auto infix = [&](const char* operation, int own) {
    return Text{fmt::format("{} {} {}", operands[0].atLeast(own), operation, operands[1].atLeast(own + 1)),
                own};
  };
  const auto call = [&](const char* function) {
    std::string text = operands[0].text;
    for (std::size_t index = 1; index < operands.size(); ++index)
      text = fmt::format("{}({}, {})", function, text, operands[index].text);
    return Text{text};
  };
  switch (isl_ast_expr_op_get_type(expression)) {
    case isl_ast_expr_op_and:
    case isl_ast_expr_op_and_then: return infix("&&", both);
    case isl_ast_expr_op_or:
    case isl_ast_expr_op_or_else:
      return {operands[0].atLeast(operands[0].precedence == either ? either : comparison) + " || " +
                  operands[1].atLeast(comparison),
              either};
    case isl_ast_expr_op_max: return call("adsm_max");
    case isl_ast_expr_op_min: return call("adsm_min");
    case isl_ast_expr_op_fdiv_q: return call("adsm_floor");
    case isl_ast_expr_op_minus: return {'-' + operands[0].atLeast(atom), product};
    case isl_ast_expr_op_add: return infix("+", sum);
    case isl_ast_expr_op_sub: return infix("-", sum);
    case isl_ast_expr_op_mul: return infix("*", product);
    case isl_ast_expr_op_div:
    case isl_ast_expr_op_pdiv_q: return infix("/", product);
    case isl_ast_expr_op_pdiv_r:
    case isl_ast_expr_op_zdiv_r: return infix("%", product);
    case isl_ast_expr_op_cond:
    case isl_ast_expr_op_select:
      return {fmt::format("{} ? {} : {}", operands[0].atLeast(either), operands[1].atLeast(either),
                          operands[2].text),
              choice};
    case isl_ast_expr_op_eq: return infix("==", comparison);
    case isl_ast_expr_op_le: return infix("<=", comparison);
    case isl_ast_expr_op_lt: return infix("<", comparison);
    case isl_ast_expr_op_ge:
      // isl writes `i < n` as `n >= i + 1`.
      if (const std::string& right = operands[1].text;
          operands[1].precedence == sum && right.ends_with(" + 1"))
        return {right.substr(0, right.size() - 4) + " < " + operands[0].atLeast(sum), comparison};
      return infix(">=", comparison);
    case isl_ast_expr_op_gt: return infix(">", comparison);
    default: throw IslFailure{};
  }
}

AstBuild buildFor(const Set& known, const Space& parameters) {
  const Set context = known.exists() ? known : parametersOf(universe(0));
  return isl_ast_build_from_context(isl_set_align_params(+context, +parameters));
}

// The source's name for a counter that always has this iterator's value; empty if there is none.
std::string counterFor(const AstNode& loop, const LoopPrinter& printer) {
  struct Search {
    std::vector<AstNode> instances;
  } search;
  const auto visit = [](isl_ast_node* node, void* state) {
    if (isl_ast_node_get_type(node) == isl_ast_node_user)
      static_cast<Search*>(state)->instances.emplace_back(isl_ast_node_copy(node));
    return isl_bool_true;
  };
  isl_ast_node_foreach_descendant_top_down(loop, visit, &search);
  const AstExpression iterator = isl_ast_node_for_get_iterator(loop);
  for (const AstNode& instance : search.instances) {
    const std::vector<AstExpression> operands = operandsOf(isl_ast_node_user_get_expr(instance));
    for (std::size_t index = 1; index < operands.size(); ++index) {
      if (holds(isl_ast_expr_is_equal(operands[index], iterator)))
        return printer.counterName(nameOf(operands[0]), static_cast<int>(index) - 1);
    }
  }
  return {};
}

}  // namespace

std::string helperFunctions(const std::string& qualifiers) {
  return fmt::format(R"({0} long adsm_min(long a, long b) {{ return a < b ? a : b; }}
{0} long adsm_max(long a, long b) {{ return a > b ? a : b; }}
{0} long adsm_floor(long a, long b) {{ return (a < 0 ? a - b + 1 : a) / b; }}
)",
                     qualifiers);
}

std::string textOf(const Affine& function, const Set& known, const Renaming& names) {
  const AstBuild build = buildFor(known, isl_space_params(isl_pw_aff_get_space(function)));
  const Affine simple =
      isl_pw_aff_coalesce(known.exists() ? isl_pw_aff_gist_params(+function, +known) : +function);
  if (sizeOf(isl_pw_aff_n_piece(simple)) == 0) return "0";
  return print(isl_ast_build_expr_from_pw_aff(build, +simple), names).text;
}

std::string textOf(const Set& condition, const Set& known, const Renaming& names) {
  if (known.exists() && isSubset(known, condition)) return "1";
  const AstBuild build = buildFor(known, isl_set_get_space(condition));
  const Set simple = isl_set_coalesce(known.exists() ? isl_set_gist(+condition, +known) : +condition);
  return print(isl_ast_build_expr_from_set(build, +simple), names).text;
}

std::string literalFor(long number) {
  constexpr long safeAsInt = 1024;  // even in a product of three
  return std::to_string(number) + (std::abs(number) > safeAsInt ? "L" : "");
}

std::string asFactor(const std::string& text) {
  return Text{text, precedenceOf(text)}.atLeast(product);
}

AstNode loopsFor(const UnionMap& schedule, const Set& known) {
  // One copy of each statement, so that the code stays as short as the source.
  AstBuild build = buildFor(known, isl_union_map_get_space(schedule));
  const std::vector<Map> parts = mapsOf(schedule);
  if (!parts.empty()) {
    const Map atomic = isl_map_from_domain_and_range(+universe(sizeOf(isl_map_dim(parts[0], isl_dim_out))),
                                                     isl_set_set_tuple_name(+universe(1), "atomic"));
    build = isl_ast_build_set_options(+build, +unionOf(atomic));
  }
  return isl_ast_build_node_from_schedule_map(build, +schedule);
}

AstNode loopsFor(const Schedule& schedule, const Set& known) {
  const UnionSet domain = isl_schedule_get_domain(schedule);
  return isl_ast_build_node_from_schedule(buildFor(known, isl_union_set_get_space(domain)), +schedule);
}

void LoopPrinter::print(const AstNode& node, Renaming names, Names taken, Code& code) const {
  const auto text = [&](const AstExpression& expression) { return map::print(expression, names).text; };
  switch (isl_ast_node_get_type(node)) {
    case isl_ast_node_block: {
      const Owned<isl_ast_node_list, isl_ast_node_list_copy, isl_ast_node_list_free> list =
          isl_ast_node_block_get_children(node);
      for (int index = 0; index < sizeOf(isl_ast_node_list_size(list)); ++index)
        print(isl_ast_node_list_get_at(list, index), names, taken, code);
      return;
    }
    case isl_ast_node_if:
      code.open(fmt::format("if ({})", text(isl_ast_node_if_get_cond(node))));
      print(isl_ast_node_if_get_then_node(node), names, taken, code);
      if (holds(isl_ast_node_if_has_else_node(node))) {
        code.reopen("else");
        print(isl_ast_node_if_get_else_node(node), names, taken, code);
      }
      return code.close();
    case isl_ast_node_for: {
      const std::string wanted = counterFor(node, *this), first = text(isl_ast_node_for_get_init(node));
      const std::string name = names[nameOf(isl_ast_node_for_get_iterator(node))] =
          taken.take(wanted.empty() ? "step" : wanted);
      const bool runsOnce = holds(isl_ast_node_for_is_degenerate(node)),
                 hasBlock = runsOnce || !declaresInFor;
      if (hasBlock) {
        code.open({});
        code.line(runsOnce ? fmt::format("const long {} = {};", name, first) : fmt::format("long {};", name));
      }
      if (!runsOnce) {
        const std::string step = text(isl_ast_node_for_get_inc(node));
        code.open(fmt::format("for ({}{} = {}; {}; {})", declaresInFor ? "long " : "", name, first,
                              text(isl_ast_node_for_get_cond(node)),
                              step == "1" ? "++" + name : name + " += " + step));
      }
      print(isl_ast_node_for_get_body(node), names, taken, code);
      if (!runsOnce) code.close();
      if (hasBlock) code.close();
      return;
    }
    case isl_ast_node_user: {
      const std::vector<AstExpression> operands = operandsOf(isl_ast_node_user_get_expr(node));
      std::vector<std::string> values;
      std::transform(operands.begin() + 1, operands.end(), std::back_inserter(values), text);
      return instance(nameOf(operands[0]), values);
    }
    default: throw IslFailure{};
  }
}

}  // namespace adsm::map
