#include "apps/map/isl.hpp"

#include <isl/ilp.h>
#include <isl/local_space.h>
#include <isl/options.h>

#include <chrono>
#include <condition_variable>
#include <ctime>
#include <memory>
#include <mutex>
#include <thread>

namespace adsm::map {
namespace {

struct Context {
  std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> handle{isl_ctx_alloc(), isl_ctx_free};
  std::mutex mutex;
  std::condition_variable_any never;
  std::jthread timer;
};

std::unique_ptr<Context> current;

isl_local_space* spaceWith(int counters) {
  return isl_local_space_from_space(isl_space_set_alloc(isl(), 0, counters));
}

isl_multi_id* tupleOf(const std::vector<std::string>& names) {
  isl_id_list* list = isl_id_list_alloc(isl(), static_cast<int>(names.size()));
  for (const std::string& name : names) list = isl_id_list_add(list, +idOf(name));
  return isl_multi_id_from_id_list(isl_space_set_alloc(isl(), 0, names.size()), list);
}

}  // namespace

IslSession::IslSession(double seconds) {
  current = std::make_unique<Context>();
  isl_options_set_on_error(isl(), ISL_ON_ERROR_CONTINUE);
  const double deadline = static_cast<double>(std::clock()) + seconds * CLOCKS_PER_SEC;
  current->timer = std::jthread([&context = *current, deadline](const std::stop_token& stop) {
    std::unique_lock lock(context.mutex);
    while (!stop.stop_requested() && static_cast<double>(std::clock()) < deadline)
      context.never.wait_for(lock, stop, std::chrono::milliseconds(10), [] { return false; });
    if (!stop.stop_requested()) isl_ctx_abort(context.handle.get());
  });
}

IslSession::~IslSession() {
  current.reset();
}

bool IslSession::isOutOfTime() const {
  return isl_ctx_aborted(isl()) != 0;
}

isl_ctx* isl() {
  return current->handle.get();
}

bool holds(isl_bool answer) {
  if (answer == isl_bool_error) throw IslFailure{};
  return answer == isl_bool_true;
}

int sizeOf(isl_size size) {
  if (size < 0) throw IslFailure{};
  return size;
}

Value valueOf(long number) {
  return isl_val_int_from_si(isl(), number);
}

Id idOf(const std::string& name) {
  return isl_id_alloc(isl(), name.c_str(), nullptr);
}

Set universe(int counters) {
  return isl_set_universe(isl_space_set_alloc(isl(), 0, counters));
}

Affine constant(int counters, long value) {
  return isl_pw_aff_val_on_domain(+universe(counters), +valueOf(value));
}

Affine counter(int counters, int index) {
  return isl_pw_aff_var_on_domain(spaceWith(counters), isl_dim_set, index);
}

Affine parameter(int counters, const std::string& name) {
  return isl_pw_aff_param_on_domain_id(+universe(counters), +idOf(name));
}

int countersOf(const Set& set) {
  return sizeOf(isl_set_dim(set, isl_dim_set));
}

Set withCounters(const Set& set, int counters) {
  return isl_set_add_dims(+set, isl_dim_set, counters - countersOf(set));
}

Affine withCounters(const Affine& function, int counters) {
  return isl_pw_aff_add_dims(+function, isl_dim_in, counters - sizeOf(isl_pw_aff_dim(function, isl_dim_in)));
}

bool isConstant(const Affine& function, long* value) {
  if (!holds(isl_pw_aff_is_cst(function)) || sizeOf(isl_pw_aff_n_piece(function)) != 1) return false;
  const Value only = isl_set_dim_max_val(isl_map_range(isl_map_from_pw_aff(+function)), 0);
  if (value != nullptr) *value = isl_val_get_num_si(only);
  return true;
}

bool usesCounters(const Affine& function) {
  return holds(
      isl_pw_aff_involves_dims(function, isl_dim_in, 0, sizeOf(isl_pw_aff_dim(function, isl_dim_in))));
}

Set parametersOf(const Set& set) {
  return isl_set_coalesce(isl_set_params(+set));
}

Map relation(const Set& domain, const std::vector<Affine>& functions, const std::string& from,
             const std::string& to) {
  Map map = isl_map_from_domain(+domain);
  for (const Affine& function : functions)
    map = isl_map_flat_range_product(+map, isl_map_from_pw_aff(+function));
  if (!from.empty()) map = isl_map_set_tuple_name(+map, isl_dim_in, from.c_str());
  if (!to.empty()) map = isl_map_set_tuple_name(+map, isl_dim_out, to.c_str());
  return isl_map_coalesce(+map);
}

Set bindCounters(const Set& set, const std::vector<std::string>& names) {
  return isl_set_bind(isl_set_reset_tuple_id(+set), tupleOf(names));
}

Affine bindCounters(const Affine& function, const std::vector<std::string>& names) {
  return isl_pw_aff_bind_domain(+function, tupleOf(names));
}

Set unbind(const Set& parameters, const std::vector<std::string>& names) {
  return isl_set_unbind_params(+parameters, tupleOf(names));
}

std::vector<std::string> numbered(const std::string& prefix, int count) {
  std::vector<std::string> names(count);
  for (int index = 0; index < count; ++index) names[index] = prefix + std::to_string(index);
  return names;
}

std::vector<Set> convexParts(const Set& set) {
  const Owned<isl_basic_set_list, isl_basic_set_list_copy, isl_basic_set_list_free> list =
      isl_set_get_basic_set_list(Set(isl_set_coalesce(+set)));
  std::vector<Set> parts(sizeOf(isl_basic_set_list_size(list)));
  for (int index = 0; Set & part : parts)
    part = isl_set_from_basic_set(isl_basic_set_list_get_at(list, index++));
  return parts;
}

std::vector<Map> mapsOf(const UnionMap& all) {
  const Owned<isl_map_list, isl_map_list_copy, isl_map_list_free> list = isl_union_map_get_map_list(all);
  std::vector<Map> maps(sizeOf(isl_map_list_size(list)));
  for (int index = 0; Map & map : maps) map = isl_map_list_get_at(list, index++);
  return maps;
}

std::vector<Set> setsOf(const UnionSet& all) {
  const Owned<isl_set_list, isl_set_list_copy, isl_set_list_free> list = isl_union_set_get_set_list(all);
  std::vector<Set> sets(sizeOf(isl_set_list_size(list)));
  for (int index = 0; Set & set : sets) set = isl_set_list_get_at(list, index++);
  return sets;
}

UnionMap noRelations() {
  return isl_union_map_empty_ctx(isl());
}

UnionMap unionOf(const Map& map) {
  return isl_union_map_from_map(+map);
}

UnionMap reversed(const UnionMap& map) {
  return isl_union_map_reverse(+map);
}

UnionMap then(const UnionMap& first, const UnionMap& second) {
  return isl_union_map_apply_range(+first, +second);
}

UnionMap pairsWithEqual(const UnionMap& pairs, const UnionMap& function) {
  return pairs & then(function, reversed(function));
}

bool isEmpty(const Set& set) {
  return holds(isl_set_is_empty(set));
}

bool isEmpty(const UnionMap& map) {
  return holds(isl_union_map_is_empty(map));
}

bool isSubset(const Set& part, const Set& whole) {
  return holds(isl_set_is_subset(part, whole));
}

bool isSubset(const UnionMap& part, const UnionMap& whole) {
  return holds(isl_union_map_is_subset(part, whole));
}

Set operator&(const Set& one, const Set& other) {
  return isl_set_coalesce(holds(isl_set_is_params(other)) ? isl_set_intersect_params(+one, +other)
                                                          : isl_set_intersect(+one, +other));
}

Set operator|(const Set& one, const Set& other) {
  return isl_set_coalesce(isl_set_union(+one, +other));
}

Set operator-(const Set& one, const Set& other) {
  return isl_set_coalesce(isl_set_subtract(+one, +other));
}

UnionMap operator&(const UnionMap& one, const UnionMap& other) {
  return isl_union_map_intersect(+one, +other);
}

UnionMap operator|(const UnionMap& one, const UnionMap& other) {
  return isl_union_map_union(+one, +other);
}

UnionMap operator-(const UnionMap& one, const UnionMap& other) {
  return isl_union_map_subtract(+one, +other);
}

Affine operator+(const Affine& one, const Affine& other) {
  return isl_pw_aff_add(+one, +other);
}

Affine operator-(const Affine& one, const Affine& other) {
  return isl_pw_aff_sub(+one, +other);
}

Affine operator*(const Affine& function, long factor) {
  return isl_pw_aff_scale_val(+function, +valueOf(factor));
}

bool hasFewerThan(const Set& values, long count) {
  const Set distances = isl_map_deltas(isl_map_from_domain_and_range(+values, +values));
  return isSubset(distances, between(counter(1, 0), 2 - count, count - 2));
}

Set noneOf(const Set& set) {
  return isl_set_empty(isl_set_get_space(set));
}

Affine choose(const Set& condition, const Affine& ifTrue, const Affine& ifFalse) {
  return isl_pw_aff_coalesce(isl_pw_aff_cond(isl_set_indicator_function(+condition), +ifTrue, +ifFalse));
}

Affine floorOf(const Affine& dividend, long divisor) {
  return isl_pw_aff_floor(isl_pw_aff_scale_down_val(+dividend, +valueOf(divisor)));
}

Set lessOrEqual(const Affine& one, const Affine& other) {
  return isl_pw_aff_le_set(+one, +other);
}

Set equal(const Affine& one, const Affine& other) {
  return isl_pw_aff_eq_set(+one, +other);
}

Set between(const Affine& function, long least, long most) {
  const int counters = sizeOf(isl_pw_aff_dim(function, isl_dim_in));
  return lessOrEqual(constant(counters, least), function) & lessOrEqual(function, constant(counters, most));
}

}  // namespace adsm::map
