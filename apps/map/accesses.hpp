// Finds what a statement reads and writes.
#pragma once

#include "apps/map/affine.hpp"

namespace adsm::map {

// An access whose subscripts may still be products, such as `i * n + j`.
struct RawAccess {
  Access access;
  std::vector<Polynomial> subscripts;
};

class AccessScanner {
 public:
  AccessScanner(Model& model, const Unit& unit, AffineReader& reader)
      : model_(model), unit_(unit), reader_(reader) {}

  std::vector<RawAccess> scan(const std::vector<const Node*>& statements, const Scope& scope);
  // Of an array that is declared in the region: how many loops are around that.
  const std::map<const Variable*, int>& localArrays() const { return localArrays_; }

 private:
  struct Place {
    Scope scope;
    bool isCertain = true;
    bool inLoop = false;  // of the statement's own
  };
  struct Address {
    const Node* base = nullptr;
    std::vector<Polynomial> subscripts;
  };

  void statement(const Node& node, const Place& place);
  void loop(const Node& node, const Place& place);
  void expression(const Node& node, const Place& place);
  void branches(const Node& condition, const Node* ifTrue, const Node* ifFalse, const Place& place,
                bool areStatements);
  void use(const Node& node, const Place& place, bool reads, bool writes);
  void scalar(const Node& node, bool reads, bool writes);
  Address address(const Node& node, const Scope& scope);
  Address offset(Address start, const Node& index, long sign, const Scope& scope);
  int arrayFor(const Node& use);
  void call(const Node& node, std::vector<const Function*>& callers);

  Model& model_;
  const Unit& unit_;
  AffineReader& reader_;
  std::map<const Variable*, int> localArrays_;

  // Of the statement in progress:
  Scope scope_;
  std::vector<RawAccess> accesses_;
  std::set<const Variable*> assigned_;  // on every path so far
};

}  // namespace adsm::map
