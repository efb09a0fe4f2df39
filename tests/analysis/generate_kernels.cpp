// generate_kernels SEED COUNT: prints random CUDA kernels that take (int* out, const int* in, int a, int b,
// int c).
//
// The arithmetic wraps where it likes. Loops end, and accesses stay near their pointer, for a, b and c from
// -1 to 38, at most 80 threads across, and `in` holding numbers below 200. The result does not depend on the
// order of the threads, but for which team wins a race (generated.hpp).
#include <cstdint>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "tests/analysis/generated.hpp"

namespace {

using namespace adsm::analysis;

// A form may hold these, and each is replaced by a random one of its kind:
//   @V a variable   @P a launch's value   @N a small number   @D a divisor   @H a huge number   @E an
//   expression
//   @C a condition  @T a type to access   @I an index         @B a body      @K the variable in hand
using Forms = std::vector<std::string>;

const Forms launchValues{"a", "b", "c", "a", "b", "(int)blockDim.x", "(int)gridDim.x"};
const Forms divisors{"2",  "3",  "4",   "5",       "7",       "8",
                     "12", "32", "100", "(a + 2)", "(b + 2)", "(int)blockDim.x"};
const Forms hugeNumbers{"0x7ffffff0u", "0x80000000u", "0xfffffff5u", "0x40000000u",
                        "0x7fffffffu", "0xffffu",     "0x1000000u"};
const Forms types{"int", "int", "int", "char", "short", "long long", "int2", "int4"};

const Forms expressions{"@V",
                        "@V",
                        "@V",
                        "@P",
                        "@N",
                        "(@E + @E)",
                        "(@E + @E)",
                        "(@E - @E)",
                        "(@E + @N)",
                        "(@V * @P + @E)",
                        "(@V * @P + @V)",
                        "(int)((unsigned)@E * @N)",
                        "(@E / @D)",
                        "(@E % @D)",
                        "(int)((unsigned)@E / @D)",
                        "(int)((unsigned)@E % @D)",
                        "(@E >> 2)",
                        "(int)((unsigned)@E >> 1)",
                        "(@E & 7)",
                        "(@E & ~3)",
                        "(@E & 12)",
                        "(@E & @P)",
                        "(@E | 1)",
                        "(@E | @V)",
                        "(@E ^ 4)",
                        "(@E ^ @P)",
                        "(~@E)",
                        "min(@E, @E)",
                        "max(@E, @P)",
                        "abs(@V - @P)",
                        "(@C ? @E : @E)",
                        "__mul24(@V, @P)",
                        "(@V * @V)",
                        "(int)(short)(@E + @H)",
                        "(int)(unsigned char)@E",
                        "(int)(signed char)(@V * 9)",
                        "(int)(@E + @H + @H)",
                        "(int)((size_t)@E / (size_t)@D)",
                        "(int)(((long long)@E + @H) % @D)",
                        "(int)((@V * @H) >> 28)",
                        "(@P >> (@V & 3))",
                        "(1 << (@V & 3))",
                        "(int)(@V * (@P / 3.0f))",
                        "(int)floorf(@V * 0.37f - @P)",
                        "in[x]",
                        "(in[@V & 63] & 3)",
                        "twice(@V)",
                        "(int)__umulhi(@E, @H)",
                        "(int)min((unsigned)@E, 50u)"};

const Forms conditions{"@V < @P",
                       "@V < @P",
                       "@E < @E",
                       "@E >= @E",
                       "@E == @E",
                       "@E != @E",
                       "(unsigned)@E < (unsigned)@E",
                       "(@C && @C)",
                       "(@C || @C)",
                       "@V % @D == 0",
                       "(int)(@V + @H) < 0",
                       "(size_t)@E <= (size_t)@P",
                       "@V > @N",
                       "in[x] % 3 == 0"};

// These store the same byte everywhere, so any of them may meet in one region.
const Forms plainStores{"mark((@T*)to + @I);",
                        "mark(to + @I);",
                        "mark(to + @I);",
                        "mark(to + 4096 - (long long)@I);",
                        "mark(&((Triple*)to)[@I].second);",
                        "put(to, @I);",
                        "mark((@C ? to : shared + 4096) + @I);"};

const Forms loads{"sum += from[@I];", "sum += from[@I];", "sum += ((const char*)from)[@I];",
                  "sum += ((const int2*)from)[@I].y;"};

// Each of these needs a region of its own.
const Forms updates{"(to - @P)[@I] |= 0x100;",
                    "to[self] += @I;",
                    "if (in[TEAMS] & team) to[@I] = team * 0x01010101;",
                    "if (in[TEAMS] & team) ((short*)to)[2 * @I] = team * 0x0101;",
                    "atomicAdd(to + @I, sum + 1);",
                    "atomicAdd((unsigned long long*)to + @I, 0xffffffffull + self);",
                    "atomicAdd((float*)to + @I, 1.0f);",
                    "atomicMin(to + @I, self - @I);",
                    "atomicMax((unsigned*)to + @I, self * 0x9e3779b9u);",
                    "atomicAnd(to + @I, ~(1 << self % 31));",
                    "atomicOr(to + @I, 1 << self % 31);",
                    "atomicXor(to + @I, self);",
                    "mark(to + 1 + (unsigned)atomicAdd(to, 1) % 1000);"};

// Each keeps its counter within bounds.
const Forms loops{"for (int @K = 0; @K < @P; ++@K)",
                  "for (int @K = @P; @K > 0; --@K)",
                  "for (int @K = x; @K < a * b; @K += gridDim.x * blockDim.x + 20)",
                  "for (int @K = x; @K < @P * 3; @K += gridDim.x * blockDim.x)",
                  "for (size_t @K = x; @K < (size_t)(a * 4 + 4); @K += gridDim.x * blockDim.x + 1)",
                  "for (int @K = threadIdx.x; @K <= @P; @K += blockDim.x)",
                  "for (int @K = -@N; @K < min(@E, 20); @K += 3)",
                  "for (int @K = min(@E, 20); @K >= -@N; @K -= 2)",
                  "for (int @K = 0; @K != (x & 7); ++@K)",
                  "for (int @K = @P; @K > 0; @K >>= 1)",
                  "for (int @K = 1; @K < @P; @K *= 2)",
                  "for (unsigned @K = -(unsigned)@N; @K != (unsigned)b + 1; ++@K)",
                  "for (unsigned @K = b + 1; @K < 50; --@K)",
                  "for (int @K = 0; @K < in[x] % 6; ++@K)",
                  "for (unsigned char @K = 250 + (x & 3); @K > 9; @K += 3)",
                  "for (int @K = 0; @K < @P && @C; ++@K)"};

const Forms unrollings{"", "", "#pragma unroll 1\n", "#pragma unroll 4\n"};

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed) {}

  std::string kernel(const std::string& suffix) {
    variables_ = {"x", "x", "x", "y", "z", "(int)threadIdx.x", "(int)blockIdx.x"};
    const std::string name = pick({"fromStart", "fromMiddle", "fromEnd"}) + suffix;
    const std::string text = below(6) == 0 ? gridStrideLoop() : wholeBody();
    return "extern \"C\" __global__ void " + name +
           "(int* out, const int* in, int a, int b, int c) {\nout -= " + std::to_string(outOffsetOf(name)) +
           R"(;
__shared__ int shared[8192];
const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
const int z = blockIdx.z * blockDim.z + threadIdx.z;
const int self = (z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x;
const int team = 1 + (blockIdx.x + blockIdx.y + blockIdx.z) % 2;
int sum = 0, walker = x;
)" + text + "}\n";
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  std::string pick(const Forms& forms) { return forms[below(forms.size())]; }

  std::string expand(const std::string& form, int depth) {
    std::string text;
    for (std::size_t at = 0; at < form.size(); ++at) {
      text += form[at] == '@' ? part(form[++at], depth) : std::string(1, form[at]);
    }
    return text;
  }

  std::string part(char kind, int depth) {
    switch (kind) {
      case 'V': return pick(variables_);
      case 'P': return pick(launchValues);
      case 'N': return std::to_string(below(10));
      case 'D': return pick(divisors);
      case 'H': return pick(hugeNumbers);
      case 'T': return pick(types);
      case 'E': return expand(depth <= 0 || below(4) == 0 ? "@V" : pick(expressions), depth - 1);
      case 'C': return "(" + expand(depth < 0 ? conditions.front() : pick(conditions), depth - 1) + ")";
      case 'B': return "{\n" + body() + "}\n";
      case 'K': return inHand_;
      default: return "index";
    }
  }

  std::string body() {
    const std::size_t visible = variables_.size();
    ++nesting_;
    std::string text;
    for (std::size_t count = 1 + below(nesting_ == 1 ? 3 : 2); count > 0; --count) text += statement();
    if (nesting_ == 1) text += access();
    --nesting_;
    variables_.resize(visible);
    return text;
  }

  std::string access() {
    const std::string index = expand(below(3) == 0 ? "walker + @V" : "@E", 1 + static_cast<int>(below(3)));
    // Most have a region of their own, or one with a wide footprint would hide a mistake in another's.
    const bool common = regions_ == mostRegions || below(5) == 0;
    const Forms& forms = common || below(5) < 2 ? plainStores : below(5) < 2 ? loads : updates;
    hasLoaded_ = hasLoaded_ || &forms == &loads;
    const std::string region = std::to_string(regionElements * (common ? 1 : ++regions_));
    return "{ int* to = out + " + region + "; const int* from = in + " + region +
           "; const int index = " + index + ";\nif (index > -2000 && index < 2000) { " +
           expand(pick(forms), 1) + " } }\n";
  }

  // The last store never runs, and keeps the compiler from dropping those to shared memory.
  std::string wholeBody() {
    const std::string text = body();
    return text + (hasLoaded_ ? "out[self] = sum;\n" : "") + "if (a < -1) out[self] = shared[x];\n";
  }

  // A whole kernel that may be cut by iteration, unless it carries a value from one to the next.
  std::string gridStrideLoop() {
    variables_ = {"i"};
    loopDepth_ = 1;
    const std::string reset = below(4) == 0 ? "" : "sum = 0; walker = i;\n";
    return expand(
        "for (int i = x; i < @P * @P; i += gridDim.x * blockDim.x) {\n" + reset + "@B out[i] = sum; }\n", 0);
  }

  std::string statement() {
    switch (nesting_ > 3 ? 0 : below(11)) {
      case 1: return expand("if (@C) @B", 2);
      case 2: return expand("if (@C) @B else @B", 2);
      case 3:
        return expand(loopDepth_ == 0 || below(3) == 0 ? "if (@C) return;\n"
                      : below(2) == 0                  ? "if (@C) break;\n"
                                                       : "if (@C) continue;\n",
                      1) +
               access();
      case 4: return expand(below(2) == 0 ? "walker += @P;\n" : "walker += @N;\n", 1) + access();
      case 5: {
        const std::string name = "v" + std::to_string(names_++);
        std::string text = "const int " + name + expand(" = @E;\n", 2);
        variables_.insert(variables_.end(), 2, name);
        return text + access();
      }
      case 6:
      case 7:
      case 8: return loopDepth_ < 2 ? loop() : access();
      default: return access();
    }
  }

  std::string loop() {
    inHand_ = "k" + std::to_string(names_++);
    std::string text = pick(unrollings);
    text += expand(pick(loops), 1);
    variables_.insert(variables_.end(), 4, "(int)" + inHand_);
    ++loopDepth_;
    text += expand("@B", 0);
    --loopDepth_;
    variables_.resize(variables_.size() - 4);
    return text;
  }

  static constexpr int regionElements = 16384, mostRegions = generatedElements / regionElements - 1;

  std::mt19937 random_;
  Forms variables_;
  std::string inHand_;
  int nesting_ = 0, loopDepth_ = 0, names_ = 0, regions_ = 1;
  bool hasLoaded_ = false;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: generate_kernels SEED COUNT\n";
    return 2;
  }
  std::cout << "#define TEAMS " << teamsAt << R"(
#pragma nv_diag_suppress 177, 186, 68, 69, 514, 550
template <typename T> __device__ void mark(T* element) { *element = (T)0x5a5a5a5a5a5a5a5a; }
__device__ void mark(int2* element) { *element = {0x5a5a5a5a, 0x5a5a5a5a}; }
__device__ void mark(int4* element) { *element = {0x5a5a5a5a, 0x5a5a5a5a, 0x5a5a5a5a, 0x5a5a5a5a}; }
struct Triple { int first, second, third; };
__device__ __noinline__ void put(int* array, int index) { if (index != 5) mark(array + index); }
__device__ __noinline__ int twice(int value) { return value < 9 ? 2 * value : value; }
)";
  const unsigned long seed = std::stoul(arguments[1]);
  for (unsigned long index = seed; index < seed + std::stoul(arguments[2]); ++index) {
    std::cout << Generator(index).kernel(std::to_string(index));
  }
}
