// The polyhedral model of a region: statements with the iterations in which they run and the elements they
// touch.
#pragma once

#include <set>

#include "apps/map/isl.hpp"
#include "apps/map/syntax.hpp"

namespace adsm::map {

// What the command line says about arithmetic.
struct Arithmetic {
  bool reordersFloats = false;
  bool wraps = false;  // signed overflow is defined
};

// Counters and parameters stay within this, so that generated code cannot overflow a long.
inline constexpr long largestIndex = 1L << 40;

// Hands out identifiers that are safe in C and CUDA, each once.
class Names {
 public:
  std::string take(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

// A value that does not change in the region. The host evaluates it.
struct Input {
  std::string name;  // also isl's, if it is a parameter
  std::string hostText;
  Type type;
  bool isParameter = false;  // it is then passed as a long
};

// In elements.
struct Stride {
  long constant = 1;
  std::vector<std::string> factors;  // inputs
};

// A scalar that the region writes is an array with no subscript.
struct Array {
  enum class Storage : std::uint8_t {
    program,    // the program's own memory
    temporary,  // shared memory that lasts as long as the region
    thread,     // a variable of each thread
  };

  const Variable* variable = nullptr;
  std::string name;
  Type element;
  std::vector<Stride> strides;  // outermost first
  Storage storage = Storage::program;
  int privateAxes = 0;  // the first subscripts, which are counters that the source does not have
  bool isWritten = false;

  int rank() const { return privateAxes + static_cast<int>(strides.size()); }
};

struct Loop {
  const Variable* counter = nullptr;
  unsigned line = 0;
  long step = 1;
  std::vector<int> position;  // in the text, at each depth
  Set steps;                  // how far the counter gets from its start
  Set exits;                  // the outer counters, and this one's value after the loop
};

struct Access {
  int array = 0;
  std::vector<const Node*> nodes;  // for a scalar, all its uses in the statement
  // Over the statement's counters, and then those of the loops inside it.
  Set where;
  std::vector<Affine> subscripts;
  std::vector<const Variable*> innerCounters;
  const Node* field = nullptr;
  bool reads = false, writes = false;
  bool isCertain = false;  // it happens at each point of `where`
  bool accumulates = false;
  std::string reduction;  // the operation, if it accumulates and may do so in any order
  int copyOf = -1;        // it stores the last value of this private access in the program's variable
};

// Consecutive statements of the source that run together. Loops and conditions that depend on data are
// inside.
struct Statement {
  std::string name;
  std::vector<const Node*> nodes;
  std::vector<const Loop*> loops;
  std::vector<int> position;  // one more than the loops
  Set domain;
  std::vector<Access> accesses;

  int depth() const { return static_cast<int>(loops.size()); }
};

// A sum of products that must lie in its type's range, which only the host can tell.
struct RangeCheck {
  struct Term {
    std::vector<std::string> factors;
    Set values;
  };
  std::vector<Term> terms;
  long least = 0, most = 0;
};

struct Model {
  Model() = default;
  Model(const Model&) = delete;  // statements point at its nodes and loops
  Model& operator=(const Model&) = delete;

  Node source;  // a block
  Names names;
  std::vector<Input> inputs;
  std::vector<std::string> preconditions;  // for evaluating the inputs
  std::vector<const Variable*> watched;    // their values are taken on entry, and pointers may reach them
  std::vector<Array> arrays;
  std::deque<Loop> loops;
  std::vector<Statement> statements;
  std::vector<const Function*> callees;  // each after those that it calls
  Set invalid;                           // parameters with which a value would leave its type's range
  std::vector<RangeCheck> rangeChecks;

  const Input* inputFor(const std::string& hostText) const;
};

// Whether a condition such as `j == i` leaves it one iteration of that loop.
bool isPinned(const Statement& statement, int level);
int dimensionsOf(const Statement& statement);  // the loops in which it is not
// Makes the outermost counters its first subscripts.
void prependCounters(Access& access, int count);
// Statement instances to elements.
Map relationOf(const Model& model, const Statement& statement, const Access& access);
// The instances in the order of the source, as `[position, counter, ..., position]` of this many entries.
std::vector<Affine> sourceOrder(const Statement& statement, int length);
int sourceOrderLength(const Model& model);
UnionMap sourceOrder(const Model& model);
// The parameters' ranges.
Set contextOf(const Model& model);
std::pair<long, long> rangeOf(const Type& type, long limit);

}  // namespace adsm::map
