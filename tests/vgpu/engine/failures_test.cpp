// What cannot be compiled, what ends a kernel, and what must not stop another.
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/vgpu/engine/harness.hpp"

namespace adsm::vgpu::test {
namespace {

using Kind = KernelFailure::Kind;

std::string refusalOf(const std::string& body, const std::string& declarations = "") {
  try {
    kernelOf(body, declarations).compile("k", true);
  } catch (const CompileError& error) {
    return error.what();
  }
  return "";
}

#define EXPECT_SAYS(text, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, text)

TEST(Refusals, NameTheKernelTheInstructionAndTheCause) {
  EXPECT_SAYS(refusalOf("frobnicate.u32 %r0;"),
              "kernel k: virtual GPUs cannot run the instruction frobnicate.u32");
  EXPECT_SAYS(refusalOf("add.fancy.u32 %r0, %t, 1;"), "the modifier .fancy is not supported");
  EXPECT_SAYS(refusalOf("add.u32 %r0, %t;"), "too few operands");
  EXPECT_SAYS(refusalOf("add %r0, %t, 1;"), "a type is missing");
  EXPECT_SAYS(refusalOf("mov.u32 %r0, %pm3;"), "%pm3");
  EXPECT_SAYS(refusalOf("ld.v4.u32 {%r0, %r1}, [%data];"), "wrong length");
  EXPECT_SAYS(refusalOf("call absent;", ".extern .func absent();"), "the function absent is not defined");
  EXPECT_SAYS(refusalOf(".shared .b8 huge[1000000]; mov.u32 %r0, huge;"), "bytes of shared memory");
}

TEST(Refusals, DoNotConcernFunctionsThatTheKernelCannotReach) {
  EXPECT_EQ(refusalOf("", ".func other() { frobnicate; }"), "");
}

TEST(Refusals, ALaunchWithTooFewArgumentsDoesNotRun) {
  const Loaded module = kernelOf("");
  EXPECT_THROW(module.run(module.compile("k", true), shape(1, 1), 'x'), std::invalid_argument);
}

int* forbiddenPage() {
  return static_cast<int*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

using Failures = EitherMode;
RUN_IN_BOTH_MODES(Failures);

TEST_P(Failures, BadAddressesEndTheKernelAndNoMore) {
  const Loaded module = kernelOf("st.u32 [%mine], 7;");
  const Kernel kernel = module.compile("k", checking());
  int* const page = forbiddenPage();
  std::ostringstream address;
  address << "at address " << std::showbase << std::hex << deviceAddress(page);
  EXPECT_TRUE(failsWith(module.run(kernel, shape(50, 1), page), Kind::illegalAddress, address.str()));
  EXPECT_TRUE(failsWith(module.run(kernel, shape(50, 64), std::uint64_t{0xdead} << 48), Kind::illegalAddress,
                        "kernel k"));
  int value = 0;
  EXPECT_TRUE(succeeds(module.run(kernel, shape(1, 1), &value)));
  EXPECT_EQ(value, 7);
}

TEST_P(Failures, ATrapStopsThreadBlocksThatWouldNeverEnd) {
  const Loaded module =
      kernelOf("mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 5; @%p0 trap; FOREVER: bra FOREVER;");
  EXPECT_TRUE(failsWith(module.run(module.compile("k", checking()), shape(8, 1), &module), Kind::trap,
                        "block (5,0,0)"));
}

TEST_P(Failures, ACallThroughABadPointerFails) {
  const Loaded module = kernelOf("shape: .callprototype _ (); call %data, shape;");
  EXPECT_TRUE(failsWith(module.run(module.compile("k", checking()), shape(1, 1), &module),
                        Kind::illegalAddress, "not a function's address"));
}

TEST_P(Failures, AWildLocalAddressFails) {
  const Loaded module = kernelOf(".local .b32 spill; shl.b32 %r0, %t, 28; st.local.u32 [%r0], 1;");
  EXPECT_TRUE(failsWith(module.run(module.compile("k", checking()), shape(1, 2), &module),
                        Kind::illegalAddress, "local"));
}

// It says that it has started in word 0, and waits for word 1.
constexpr const char* spinner =
    "st.volatile.u32 [%data], 1; WAIT: ld.volatile.u32 %r0, [%data+4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra "
    "WAIT;";

void waitUntilSet(const std::atomic<int>& flag) {
  while (flag == 0) std::this_thread::yield();
}

TEST_P(Failures, ASpinningKernelLetsAnotherRunAndSeesTheCpusStore) {
  const Loaded module = kernelOf(spinner);
  const Kernel kernel = module.compile("k", checking());
  std::atomic<int> flags[2]{}, open[2]{0, 1};
  std::thread first([&] { EXPECT_TRUE(succeeds(module.run(kernel, shape(300, 32), &flags[0]))); });
  waitUntilSet(flags[0]);
  EXPECT_TRUE(succeeds(module.run(kernel, shape(300, 32), &open[0])));
  flags[1] = 1;
  first.join();
}

TEST_P(Failures, AKernelCanWaitForTheClock) {
  const Loaded module = kernelOf(R"(
      mov.u64 %d0, %globaltimer;
      WAIT: nanosleep.u32 100; mov.u64 %d1, %clock64; mov.u64 %d1, %globaltimer; sub.u64 %d1, %d1, %d0;
      setp.lt.u64 %p0, %d1, 100000; @%p0 bra WAIT; st.u64 [%data], %d1;)");
  std::uint64_t waited = 0;
  EXPECT_TRUE(succeeds(module.run(module.compile("k", checking()), shape(1, 1), &waited)));
  EXPECT_GE(waited, 100000);
}

class ProcessDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

void faultAfterAKernel() {
  const Loaded module = kernelOf("st.u32 [%mine], 7;");
  module.run(module.compile("k", true), shape(1, 1), forbiddenPage());
  *static_cast<volatile int*>(forbiddenPage()) = 1;
}

TEST_F(ProcessDeathTest, TheProgramsOwnFaultGoesToItsOwnHandler) {
  EXPECT_EXIT((std::signal(SIGSEGV, [](int) { std::_Exit(42); }), faultAfterAKernel()),
              testing::ExitedWithCode(42), "");
}

[[noreturn]] void exitUnderAKernel() {
  static std::atomic<int> flags[2];
  std::thread([] {
    const Loaded module = kernelOf(spinner);
    module.run(module.compile("k", true), shape(300, 32), &flags[0]);
  }).detach();
  waitUntilSet(flags[0]);
  std::exit(3);
}

TEST_F(ProcessDeathTest, MayExitWhileAKernelRuns) {
  EXPECT_EXIT(exitUnderAKernel(), testing::ExitedWithCode(3), "");
}

}  // namespace
}  // namespace adsm::vgpu::test
