// generate_nests FIRST COUNT: a C program with a random loop nest for each of these seeds. It runs each for
// several sizes, and prints a digest of all arrays, scalars and counters after each.
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace {

// Counters stay within [0, 44], and arrays have 100 elements along each axis.
constexpr const char* head = R"(#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static double S[100][100];
static unsigned U[100][100];
static double global;
static unsigned long digest;
static void add(const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) digest = (digest ^ ((const unsigned char*)data)[i]) * 1099511628211UL;
}
)";

constexpr const char* tail = R"(
int main(void) {
  static const int sizes[][2] = {{37, 41}, {19, 3}, {1, 18}, {0, 5}};
  /* Large enough to be shared in place. */
  double *heap = malloc(1 << 19), *flat = malloc(1 << 19), *small = malloc(800), stack[100];
  for (size_t nest = 0; nest < sizeof nests / sizeof *nests; ++nest) {
    for (int size = 0; size < 4; ++size) {
      srand(1);
      for (int i = 0; i < 10000; ++i) {
        heap[i] = rand() % 64 / 8.0, flat[i] = rand() % 64 / 8.0, S[i / 100][i % 100] = rand() % 64 / 8.0;
        small[i % 100] = rand() % 9, stack[i % 100] = rand() % 9, U[i / 100][i % 100] = rand();
      }
      global = 0.5, digest = 0;
      nests[nest](sizes[size][0], sizes[size][1], 100, (double(*)[100])heap, flat, small, stack);
      add(heap, 80000), add(flat, 80000), add(S, sizeof S), add(U, sizeof U), add(small, 800), add(stack, 800);
      add(&global, sizeof global);
      printf("seed %zu, size %d: %016lx\n", FIRST + nest, size, digest);
    }
  }
  return 0;
}
)";

class Nest {
 public:
  explicit Nest(unsigned seed) : random_(seed) {}

  std::string write(const std::string& name) {
    // Most nests keep what they read apart from what they write, or few would be parallel.
    for (int array = 0; array < 6; ++array)
      (below(3) == 0 || array == 0 ? written_ : read_).push_back((array + shift_) % 6);
    if (read_.empty()) read_ = written_;
    const std::string type = oneOf({"int", "int", "int", "long", "unsigned", "size_t", "short"});
    std::string text = "static void " + name +
                       "(int n, int m, int w, double H[][w], double* F, double* x, double* y) {\n  " + type +
                       " i = 50, j = 51, k = 52;\n  double s = 1, t = 2;\n  unsigned sum = 3;\n";
    for (int count = 1 + below(4) / 3; count > 0; --count) text += loop();
    for (const char* variable : {"i", "j", "k", "s", "t", "sum"}) {
      if (below(2) == 0)
        text += std::string("  { double last = ") + variable + "; add(&last, sizeof last); }\n";
    }
    return text + "}\n";
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }
  std::string number(int count) { return std::to_string(below(count)); }
  std::string oneOf(const std::vector<std::string>& choices) {
    return choices[below(static_cast<int>(choices.size()))];
  }
  std::string counter() { return {"ijk"[below(depth_)]}; }
  std::string indent() const { return std::string(2 * depth_ + 2, ' '); }

  std::string loop() {
    const std::string own(1, "ijk"[depth_]), outer = depth_ != 0 ? counter() : "2";
    const std::string first = oneOf({"0", "0", "0", "1", outer, "MAX(" + outer + ", 3) - 3"});
    const std::string end =
        oneOf({"n", "m", "n", "m", "20", outer, "MIN(n, " + outer + " + 5)", "(n + m) / 2"});
    const std::string step = oneOf({"1", "1", "1", "1", "1", "2", "3"});
    std::string text = indent() + "for (" + own + " = ";
    text += below(6) == 0
                ? end + " + 2; " + own + " > " + first + " + 2; " + own + " -= " + step
                : first + "; " + own + oneOf({" < ", " < ", " <= "}) + end + "; " + own + " += " + step;
    text += ") {\n";
    ++depth_;
    const bool nests = depth_ < 3 && below(5) < 5 - depth_;
    if (nests && below(3) == 0) text += statement();
    text += nests ? loop() : statement();
    if (below(3) == 0) text += statement();
    --depth_;
    return text + indent() + "}\n";
  }

  std::string subscript(int preferred) {
    std::string own =
        preferred >= 0 && preferred < depth_ && below(5) != 0 ? std::string(1, "ijk"[preferred]) : counter();
    switch (below(16)) {
      case 0: return own + " + " + number(3);
      case 1: return own + " + " + counter();
      case 2: return "50 - " + own;
      case 3: return oneOf({"2 * " + own, own + " / 2", own + " % 4", "n", "7", "MIN(" + own + ", 9)"});
      default: return own;
    }
  }

  std::string element(int array, bool isTarget) {
    const std::string row = subscript(isTarget ? 0 : -1), column = subscript(isTarget ? 1 : -1);
    if (array == 3) return "F[(" + row + ") * w + (" + column + ")]";
    if (array >= 4) return "xy"[array - 4] + ('[' + row + ']');
    return "HSU"[array] + ('[' + row + "][" + column + ']');
  }

  int pick(const std::vector<int>& arrays) { return arrays[below(static_cast<int>(arrays.size()))]; }

  std::string operand() {
    const int choice = below(14);
    if (choice == 0) return oneOf({"s", "t", "global", counter(), "0.3"});
    const int array = pick(choice <= 2 ? written_ : read_);
    const std::string text = element(array, choice == 1);
    return array == 2 ? text + " % 8" : text;
  }

  std::string value() {
    const std::string first = operand(), second = operand();
    return oneOf({first, "0.25 * (" + first + " + (" + second + "))",
                  "0.01 * (" + first + ") * MIN(" + second + ", 5)",
                  '(' + counter() + " > 4 ? " + first + " : " + second + ')'});
  }

  std::string store(const std::string& given) {
    const int array = pick(written_);
    const std::string target = element(array, true);
    if (array == 2) return target + oneOf({" = ", " += ", " ^= "}) + "(unsigned)(" + given + " > 2) + 5U;";
    return target + oneOf({" = ", " += ", " += ", " -= "}) + given + ';';
  }

  std::string statement() {
    const std::string given = value(), own = counter();
    std::string text;
    switch (below(14)) {
      case 0: text = "s = " + given + "; " + store("s * 0.5"); break;
      case 1: text = oneOf({"t = ", "t += ", "global = "}) + given + ';'; break;
      case 2: text = "sum" + oneOf({" += ", " ^= ", " |= "}) + element(2, false) + ';'; break;
      case 3:
        text = "if (" + own + oneOf({" < ", " == ", " != ", " % 2 == ", " + 3 >= "}) +
               oneOf({counter(), "m", "1"}) + ") " + store(given);
        break;
      case 4:
        text = "if (" + operand() + " > 3) " + store(given) + (below(2) == 0 ? " else " + store("1.5") : "");
        break;
      case 5:
        text = "{ double local = 0; for (int r = 0; r < m; ++r) local += x[r] * S[" + own + "][r]; " +
               store("0.001 * local") + " }";
        break;
      default: text = store(given);
    }
    return indent() + text + '\n';
  }

  std::mt19937 random_;
  int shift_ = below(6), depth_ = 0;
  std::vector<int> written_, read_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const unsigned first = std::stoul(argv[1]), count = std::stoul(argv[2]);
  std::string table;
  std::printf("%s#define FIRST %u\n", head, first);
  for (unsigned seed = first; seed < first + count; ++seed) {
    const std::string name = "nest" + std::to_string(seed);
    std::printf("\n%s", Nest(seed).write(name).c_str());
    table += name + ", ";
  }
  std::printf("\nstatic __typeof__(nest%u)* const nests[] = {%s};\n%s", first, table.c_str(), tail);
}
