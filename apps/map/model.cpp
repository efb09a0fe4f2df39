#include "apps/map/model.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace adsm::map {
namespace {

// Besides these, CUDA's headers define macros in capitals, and generated code has names that start with adsm.
bool isReserved(const std::string& name) {
  constexpr std::string_view words =
      " alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class compl concept "
      "const_cast"
      " consteval constexpr constinit co_await co_return co_yield decltype delete dynamic_cast explicit "
      "export false"
      " friend inline mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
      "public"
      " reinterpret_cast requires restrict static_assert static_cast template this thread_local throw true "
      "try typeid"
      " typename typeof using virtual wchar_t xor xor_eq blockDim blockIdx gridDim threadIdx warpSize errno "
      "linux"
      " unix stdin stdout stderr math_errhandling defined main L_ctermid L_cuserid L_tmpnam P_tmpdir ";
  const auto isLower = [](unsigned char letter) { return std::islower(letter) != 0; };
  const bool mayBeMacro = name.size() > 2 && std::none_of(name.begin(), name.begin() + 3, isLower);
  return words.find(' ' + name + ' ') != std::string_view::npos || !libraryFunction(name).empty() ||
         mayBeMacro || name == "isnan" || name == "isfinite";
}

}  // namespace

std::string Names::take(const std::string& wanted) {
  std::string stem = wanted;
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  if (stem.starts_with('_') || stem.starts_with("adsm") || stem.starts_with("cuda")) stem.insert(0, "v");
  if (isReserved(stem)) stem += '_';
  std::string name = stem;
  for (int number = 2; !taken_.insert(name).second; ++number)
    name = stem + (stem.ends_with('_') ? "" : "_") + std::to_string(number);
  return name;
}

const Input* Model::inputFor(const std::string& hostText) const {
  const auto found = std::ranges::find(inputs, hostText, &Input::hostText);
  return found != inputs.end() ? &*found : nullptr;
}

void prependCounters(Access& access, int count) {
  for (int level = 0; level < count; ++level)
    access.subscripts.insert(access.subscripts.begin() + level, counter(countersOf(access.where), level));
}

bool isPinned(const Statement& statement, int level) {
  const Set outer =
      isl_set_project_out(+statement.domain, isl_dim_set, level + 1, statement.depth() - level - 1);
  const Map values = isl_map_move_dims(isl_map_from_range(+outer), isl_dim_in, 0, isl_dim_out, 0, level);
  return holds(isl_map_is_single_valued(values));
}

int dimensionsOf(const Statement& statement) {
  int count = 0;
  for (int level = 0; level < statement.depth(); ++level) count += isPinned(statement, level) ? 0 : 1;
  return count;
}

Map relationOf(const Model& model, const Statement& statement, const Access& access) {
  std::vector<Affine> subscripts = access.subscripts;
  if (access.field != nullptr) subscripts.push_back(constant(countersOf(access.where), access.field->value));
  const Map map =
      isl_map_project_out(+relation(access.where, subscripts, {}, model.arrays[access.array].name),
                          isl_dim_in, statement.depth(), access.innerCounters.size());
  return isl_map_set_tuple_name(isl_map_intersect_domain(+map, +statement.domain), isl_dim_in,
                                statement.name.c_str());
}

std::vector<Affine> sourceOrder(const Statement& statement, int length) {
  const int depth = statement.depth();
  std::vector<Affine> order;
  for (int level = 0; level <= depth; ++level) {
    order.push_back(constant(depth, statement.position[level]));
    if (level < depth) order.push_back(counter(depth, level) * (statement.loops[level]->step > 0 ? 1 : -1));
  }
  order.resize(length, constant(depth, 0));
  return order;
}

int sourceOrderLength(const Model& model) {
  std::size_t deepest = 0;
  for (const Loop& loop : model.loops) deepest = std::max(deepest, loop.position.size());
  return 2 * static_cast<int>(deepest) + 1;
}

UnionMap sourceOrder(const Model& model) {
  UnionMap order = noRelations();
  for (const Statement& statement : model.statements) {
    order = order | unionOf(relation(universe(statement.depth()),
                                     sourceOrder(statement, sourceOrderLength(model)), statement.name));
  }
  return order;
}

std::pair<long, long> rangeOf(const Type& type, long limit) {
  if (type.kind == Type::Kind::boolean) return {0, 1};
  if (type.bytes == sizeof(long)) return {type.isSigned ? -limit : 0, limit};
  const long count = 1L << (8 * type.bytes);
  return type.isSigned ? std::pair(-count / 2, count / 2 - 1) : std::pair(0L, count - 1);
}

Set contextOf(const Model& model) {
  Set context = universe(0);
  for (const Input& input : model.inputs) {
    if (!input.isParameter) continue;
    const auto [least, most] = rangeOf(input.type, largestIndex);
    context = context & between(parameter(0, input.name), least, most);
  }
  return parametersOf(context);
}

}  // namespace adsm::map
