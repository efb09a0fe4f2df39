// Random arithmetic on two pointers, one inside the arena and one outside, against the same done
// symbolically.
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "tests/partition/windowed_device.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::partition {
namespace {

constexpr int reach = 32;  // in words, to either side of a pointer
constexpr int wordSize = sizeof(std::uint64_t);

// A sum of multiples of the two pointers and of the word size.
struct Value {
  int inside = 0, outside = 0, words = 0;

  Value operator+(const Value& other) const {
    return {inside + other.inside, outside + other.outside, words + other.words};
  }
  Value operator-() const { return {-inside, -outside, -words}; }
  bool isModest() const { return std::abs(inside) <= 1 && std::abs(outside) <= 1 && std::abs(words) < reach; }
  bool isPointer() const { return inside + outside == 1; }
};

class RandomKernel {
 public:
  struct Store {
    Value address, value;
  };

  explicit RandomKernel(unsigned seed) : random_(seed) {
    for (int step = 0; step < 120; ++step) addStep();
  }

  std::string text() const {
    return test::withHeader(R"(.entry k(.param .u64 inside, .param .u64 outside) {
      .reg .b64 r<200>; .reg .b32 one; .reg .pred yes, no;
      ld.param.u64 r0, [inside]; ld.param.u64 r1, [outside];
      mov.u32 one, %ntid.x; setp.eq.u32 yes|no, one, 1; mul.wide.u32 r2, one, 8;
    )" + body_ + "}");
  }
  const std::vector<Store>& stores() const { return stores_; }

 private:
  static std::string name(std::size_t index) { return "r" + std::to_string(index); }
  std::size_t anyRegister() { return random_() % values_.size(); }

  void addStep() {
    const std::size_t first = anyRegister(), second = anyRegister();
    const Value a = values_[first], b = values_[second];
    const std::string both = name(first) + ", " + name(second);
    switch (random_() % 10) {
      case 0: return assign("mov.u64", name(first), a);
      case 1: return assign("add.s64", both, a + b);
      case 2: return assign("sub.s64", both, a + -b);
      case 3: return assign("neg.s64", name(first), -a);
      case 4: return assign("add.s64", name(first) + ", -16", a + Value{.words = -2});
      case 5: return assign("mad.wide.u32", "one, 24, " + name(first), a + Value{.words = 3});
      case 6: return assign("selp.b64", both + ", no", b);
      case 7:
        if (a.isPointer()) assign("cvta.to.global.u64", name(first), a);
        return;
      default:
        if (!a.isPointer()) return;
        body_ += "st.u64 [" + name(first) + "+8], " + name(second) + ";\n";
        stores_.push_back({a + Value{.words = 1}, b});
    }
  }

  // Mostly to a new register, as compilers do; sometimes to an old one, under a guard that may be false.
  void assign(const std::string& spelling, const std::string& sources, Value value) {
    if (!value.isModest()) return;
    std::size_t result = values_.size();
    if (random_() % 5 != 0) {
      values_.push_back(value);
    } else {
      result = anyRegister();
      const bool happens = random_() % 2 == 0;
      body_ += happens ? "@yes " : "@no ";
      if (happens) values_[result] = value;
    }
    body_ += spelling + " " + name(result) + ", " + sources + ";\n";
  }

  std::mt19937 random_;
  std::vector<Value> values_{{.inside = 1}, {.outside = 1}, {.words = 1}};
  std::vector<Store> stores_;
  std::string body_;
};

TEST(Rewritten, RandomPointerArithmeticStoresTheRightValuesInTheRightPlaces) {
  std::size_t stores = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    const RandomKernel kernel(seed);
    test::WindowedDevice device(ptx::parse(kernel.text()));
    std::vector<std::uint64_t> outside(2 * reach + 1);
    const auto inside = device.allocate(outside);
    const auto outsideAddress = reinterpret_cast<std::uint64_t>(&outside[reach]);

    std::array expected{outside, outside};
    for (const auto& [address, value] : kernel.stores()) {
      expected.at(address.outside).at(reach + address.words) = value.inside * inside.at(reach) +
                                                               value.outside * outsideAddress +
                                                               std::int64_t{value.words} * wordSize;
    }
    stores += kernel.stores().size();
    ASSERT_EQ(device.run({"k"}, inside.at(reach), outsideAddress), "") << kernel.text();
    ASSERT_EQ(inside.values(), expected[0]) << kernel.text();
    ASSERT_EQ(outside, expected[1]) << kernel.text();
  }
  EXPECT_GT(stores, 300);
}

}  // namespace
}  // namespace adsm::partition
