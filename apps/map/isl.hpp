// Owners for isl's objects. isl's own C++ header costs half a minute in each file that includes it.
//
// An isl function either borrows an argument or consumes it. Pass `object` to the first kind, `+object` to
// the second.
#pragma once

#include <isl/aff.h>
#include <isl/ast_build.h>
#include <isl/flow.h>
#include <isl/id.h>
#include <isl/map.h>
#include <isl/schedule.h>
#include <isl/schedule_node.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/union_map.h>
#include <isl/union_set.h>
#include <isl/val.h>

#include <string>
#include <utility>
#include <vector>

namespace adsm::map {

// isl has given up, or its time is over.
struct IslFailure {};

template <typename T, T* (*copy)(T*), T* (*release)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(T* given) : object_(given) {  // NOLINT(google-explicit-constructor)
    if (given == nullptr) throw IslFailure{};
  }
  Owned(const Owned& other) : object_(+other) {}
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() { release(object_); }

  operator T*() const { return object_; }  // NOLINT(google-explicit-constructor)
  T* operator+() const { return copy(object_); }
  bool exists() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ADSM_OWNED(Name, type) using Name = Owned<isl_##type, isl_##type##_copy, isl_##type##_free>
ADSM_OWNED(Value, val);
ADSM_OWNED(Id, id);
ADSM_OWNED(Space, space);
ADSM_OWNED(Set, set);
ADSM_OWNED(Map, map);
ADSM_OWNED(UnionSet, union_set);
ADSM_OWNED(UnionMap, union_map);
ADSM_OWNED(Affine, pw_aff);
ADSM_OWNED(UnionAffine, union_pw_aff);
ADSM_OWNED(Band, multi_union_pw_aff);
ADSM_OWNED(Flow, union_flow);
ADSM_OWNED(Schedule, schedule);
ADSM_OWNED(ScheduleNode, schedule_node);
ADSM_OWNED(AstBuild, ast_build);
ADSM_OWNED(AstExpression, ast_expr);
ADSM_OWNED(AstNode, ast_node);
#undef ADSM_OWNED

// While one exists, it is the context of all the functions here. After `seconds` of CPU time they throw
// IslFailure.
class IslSession {
 public:
  explicit IslSession(double seconds);
  ~IslSession();
  IslSession(const IslSession&) = delete;
  IslSession& operator=(const IslSession&) = delete;

  bool isOutOfTime() const;
};
isl_ctx* isl();

bool holds(isl_bool answer);
int sizeOf(isl_size size);
Value valueOf(long number);
Id idOf(const std::string& name);

// Sets and functions over some loop counters, outermost first, and over named parameters.
Set universe(int counters);
Affine constant(int counters, long value);
Affine counter(int counters, int index);
Affine parameter(int counters, const std::string& name);
int countersOf(const Set& set);
Set withCounters(const Set& set, int counters);
Affine withCounters(const Affine& function, int counters);
bool isConstant(const Affine& function, long* value = nullptr);
bool usesCounters(const Affine& function);
Set parametersOf(const Set& set);
// `[i] -> [f(i), g(i)]` on the domain, with these names for the two tuples.
Map relation(const Set& domain, const std::vector<Affine>& functions, const std::string& from = {},
             const std::string& to = {});
// The counters become parameters with these names.
Set bindCounters(const Set& set, const std::vector<std::string>& names);
Affine bindCounters(const Affine& function, const std::vector<std::string>& names);
// These parameters become the counters.
Set unbind(const Set& parameters, const std::vector<std::string>& names);
std::vector<std::string> numbered(const std::string& prefix, int count);

std::vector<Set> convexParts(const Set& set);
std::vector<Map> mapsOf(const UnionMap& all);
std::vector<Set> setsOf(const UnionSet& all);
UnionMap noRelations();
UnionMap unionOf(const Map& map);
UnionMap reversed(const UnionMap& map);
UnionMap then(const UnionMap& first, const UnionMap& second);
// The pairs to which `function` gives the same value.
UnionMap pairsWithEqual(const UnionMap& pairs, const UnionMap& function);

bool isEmpty(const Set& set);
bool isEmpty(const UnionMap& map);
bool isSubset(const Set& part, const Set& whole);
bool isSubset(const UnionMap& part, const UnionMap& whole);

Set operator&(const Set& one, const Set& other);
Set operator|(const Set& one, const Set& other);
Set operator-(const Set& one, const Set& other);
UnionMap operator&(const UnionMap& one, const UnionMap& other);
UnionMap operator|(const UnionMap& one, const UnionMap& other);
UnionMap operator-(const UnionMap& one, const UnionMap& other);
Affine operator+(const Affine& one, const Affine& other);
Affine operator-(const Affine& one, const Affine& other);
Affine operator*(const Affine& function, long factor);
// Whether integers span fewer values than that, whatever the parameters.
bool hasFewerThan(const Set& values, long count);
Set noneOf(const Set& set);
Affine choose(const Set& condition, const Affine& ifTrue, const Affine& ifFalse);
Affine floorOf(const Affine& dividend, long divisor);
Set lessOrEqual(const Affine& one, const Affine& other);
Set equal(const Affine& one, const Affine& other);
Set between(const Affine& function, long least, long most);

}  // namespace adsm::map
