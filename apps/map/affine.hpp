// Reads C's integer expressions as functions of loop counters and parameters. Where C would wrap around and
// the function would not, the model gets a check, and the original loops run if it fails.
#pragma once

#include <optional>

#include "apps/map/model.hpp"

namespace adsm::map {

struct Scope {
  std::vector<const Variable*> counters;
  Set where;

  int depth() const { return static_cast<int>(counters.size()); }
};

// For each product of inputs, the function that it multiplies: `i * n + j` is {{n}: i, {}: j}.
using Polynomial = std::map<std::vector<std::string>, Affine>;
Polynomial operator+(Polynomial sum, const Polynomial& other);

struct Header {
  Scope body;
  long step = 1;
  Set steps, exits;  // as in Loop
};

class AffineReader {
 public:
  AffineReader(Model& model, const Arithmetic& arithmetic);

  std::optional<Polynomial> index(const Node& node, const Scope& scope);
  // The points of the scope at which it is true.
  std::optional<Set> condition(const Node& node, const Scope& scope);
  // Throws a Refusal if the loop is not affine. `loosely` allows exits that depend on data.
  Header header(const Node& loop, const Scope& scope, bool loosely);

  bool isWritten(const Variable* variable) const { return written_.contains(variable); }
  // Makes sure that the host can evaluate the variable, and that no array's element is the variable.
  void watch(const Node& use);
  Input& input(const Node& use);
  std::string parameterFor(const std::string& hostText, const std::string& wantedName, const Type& type);
  // What a factor of a Polynomial stands for.
  Affine valueOfFactor(const std::string& factor, int counters) const;
  // A term of a Polynomial that uses no counter, as a parameter.
  Affine productOf(const std::vector<std::string>& factors, const Affine& function);

 private:
  template <typename Read>
  auto attempt(const Scope& scope, const Read& read) -> std::optional<decltype(read())>;
  template <typename Read>
  auto onlyAt(const Set& points, const Read& read) -> decltype(read());
  Polynomial exact(const Node& node);
  Polynomial modular(const Node& node);
  Polynomial arithmetic(const Node& node);
  Polynomial product(const Polynomial& one, const Polynomial& other);
  Affine quotient(const Node& node);
  Affine affine(const Node& node);
  Set truth(const Node& node);
  bool isInvariant(const Node& node) const;
  Affine opaque(const Node& node);
  std::string factorFor(const Affine& invariant);
  void require(const Set& valid);
  void commit(const Set& reached);

  Model& model_;
  Arithmetic arithmetic_;
  std::set<const Variable*> written_;
  std::map<std::string, Affine> factors_;
  Set finite_;  // parameters for which every affine loop ends

  // Of the attempt in progress:
  Scope scope_;
  Set invalid_;
  struct Pending {
    Polynomial value;
    long least, most;
  };
  std::vector<Pending> pending_;
  bool isCondition_ = false;
};

}  // namespace adsm::map
