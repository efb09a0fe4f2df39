// Signals, threads, fork, exit and the limits of the address space.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <atomic>
#include <barrier>
#include <cstring>
#include <fstream>
#include <span>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

using testing::ExitedWithCode;
using testing::KilledBySignal;

volatile Word* forbiddenPage() {
  return static_cast<Word*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void writeTo(volatile Word* word) {
  *word = 1;
}

void handle(int number, void (*handler)(int, siginfo_t*, void*), int flags = 0) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigfillset(&action.sa_mask);
  ASSERT_EQ(sigaction(number, &action, nullptr), 0);
}

void limit(int resource, rlim_t value) {
  const rlimit both{value, value};
  ASSERT_EQ(setrlimit(resource, &both), 0);
}

void expectRoundTrip() {
  EXPECT_EQ(countingPrefix(onDevice(wordsPerMebibyte, 5), wordsPerMebibyte, 5), wordsPerMebibyte);
}

// What handlers use.
volatile Word* target = nullptr;
volatile Word* sharedWord = nullptr;
sigjmp_buf escape;
std::atomic<int> calls = 0;

TEST(Signals, ARealFaultKills) {
  SKIP_UNDER_SANITIZERS();
  EXPECT_EXIT((useVirtualGpus(), expectRoundTrip(), writeTo(forbiddenPage())), KilledBySignal(SIGSEGV), "");
  EXPECT_EXIT((useVirtualGpus(), expectRoundTrip(), raise(SIGSEGV)), KilledBySignal(SIGSEGV), "");
  const auto useAfterFree = [] {
    useVirtualGpus();
    Word* words = shared();
    adsmFree(words);
    *static_cast<volatile Word*>(words) = 1;
  };
  EXPECT_EXIT(useAfterFree(), KilledBySignal(SIGSEGV), "");
}

TEST(Signals, TheProgramsHandlerGetsRealFaultsOnlyWheneverItWasInstalled) {
  const auto crash = [](bool first) {
    const auto report = [](int, siginfo_t* info, void*) {
      _exit(info->si_addr == target && info->si_code == SEGV_ACCERR && *sharedWord == 5 ? 42 : 1);
    };
    target = forbiddenPage();
    useVirtualGpus();
    if (first) handle(SIGSEGV, report);
    expectRoundTrip();
    if (!first) handle(SIGSEGV, report);
    expectRoundTrip();
    sharedWord = onDevice(1, 5);
    *target = 1;
  };
  EXPECT_EXIT(crash(true), ExitedWithCode(42), "");
  EXPECT_EXIT(crash(false), ExitedWithCode(42), "");
}

ADSM_TEST(Signals, TheProgramSeesItsOwnHandlersAndMayRecoverOften) {
  expectRoundTrip();
  const auto recover = +[](int) { siglongjmp(escape, 1); };
  const sighandler_t original = signal(SIGSEGV, recover);
  target = forbiddenPage();
  sigsetjmp(escape, 1);
  if (++calls < 4) *target = 1;
  EXPECT_EQ(calls, 4);
  // A child of vfork shares memory with its parent, but not handlers.
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  if (vfork() == 0) _exit(signal(SIGSEGV, SIG_DFL) == SIG_ERR);
  EXPECT_EQ(signal(SIGSEGV, original), recover);
  expectRoundTrip();
}

ADSM_TEST(Signals, AKernelsBadAccessIsAnErrorAndNotTheProgramsFault, {"VIRTUAL_CHECK", "off"}) {
  expectRoundTrip();
  handle(SIGSEGV, [](int, siginfo_t*, void*) { _exit(1); });
  Node* list = shared<Node>();
  list->next = reinterpret_cast<Node*>(64);
  addAlong(list, 1);
  EXPECT_EQ(adsmSync(), adsmErrorIllegalAddress);
}

TEST(Signals, AFaultInTheProgramsHandlerKills) {
  SKIP_UNDER_SANITIZERS();
  const auto crashTwice = [] {
    useVirtualGpus();
    expectRoundTrip();
    target = forbiddenPage();
    handle(SIGSEGV, [](int, siginfo_t*, void*) { ++calls == 1 ? writeTo(target) : _exit(1); });
    *target = 1;
  };
  EXPECT_EXIT(crashTwice(), KilledBySignal(SIGSEGV), "");
}

ADSM_TEST(Signals, ThreadsAndHandlersMayBlockEverySignal) {
  sigset_t all;
  sigfillset(&all);
  std::thread([&] {
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    expectRoundTrip();
    std::thread(expectRoundTrip).join();
  }).join();

  sharedWord = onDevice(1, 5);
  handle(SIGUSR1, [](int, siginfo_t*, void*) { calls = static_cast<int>(*sharedWord); });
  sigprocmask(SIG_BLOCK, &all, nullptr);
  raise(SIGUSR1);
  EXPECT_EQ(calls, 0);
  sigdelset(&all, SIGUSR1);
  sigsuspend(&all);
  EXPECT_EQ(calls, 5);
}

TEST(Signals, TheAlternateStackMayBeTinyOrShared) {
  for (const bool isShared : {false, true}) {
    inProcess(withDevices({}), [&] {
      const std::size_t bytes = isShared ? mebibyte : 2048;
      std::vector<char> ordinary(bytes);
      stack_t stack{isShared ? shared<char>(bytes) : ordinary.data(), 0, bytes}, seen{};
      ASSERT_EQ(sigaltstack(&stack, nullptr), 0);
      takeEverythingFromTheHost();
      expectRoundTrip();
      ASSERT_EQ(sigaltstack(nullptr, &seen), 0);
      EXPECT_EQ(seen.ss_sp, stack.ss_sp);
      EXPECT_EQ(seen.ss_size, bytes);
    });
  }
}

ADSM_TEST(Signals, AFaultKeepsErrnoAndSurvivesAProfiler, {"VIRTUAL_CHECK", "off"}) {
  volatile Word* word = shared();
  handle(SIGALRM, [](int, siginfo_t*, void*) { ++calls; });
  const itimerval often{{0, 500}, {0, 500}};
  ASSERT_OK(setLater(const_cast<Word*>(word), 100));
  setitimer(ITIMER_REAL, &often, nullptr);
  *static_cast<volatile int*>(&errno) = EDOM;
  const Word value = *word;
  EXPECT_EQ(*static_cast<volatile int*>(&errno), EDOM);
  EXPECT_EQ(value, 1U);
  EXPECT_GT(calls, 0);
}

ADSM_TEST(Signals, AHandlerMayFaultOrLeaveWhileAFaultWaits, {"VIRTUAL_CHECK", "off"}) {
  sharedWord = onDevice(1, 5);
  ASSERT_OK(adsmSync());
  target = shared();
  handle(SIGALRM, [](int, siginfo_t*, void*) { siglongjmp(escape, static_cast<int>(*sharedWord)); });
  ASSERT_OK(setLater(const_cast<Word*>(target), 200));
  if (sigsetjmp(escape, 1) != 5) {
    ualarm(10'000, 0);
    calls = static_cast<int>(*target);
    while (true) pause();
  }
  expectRoundTrip();
  EXPECT_EQ(Word{*target}, 1U);
}

ADSM_TEST(Threads, SixteenFaultsOnOneBlockCauseOneTransfer) {
  constexpr std::size_t count = 2 * wordsPerMebibyte;
  const Word* words = onDevice(count, 5);
  std::barrier start(16);
  onThreads(16, [&](int) {
    start.arrive_and_wait();
    EXPECT_EQ(words[count - 1], count + 4);
    EXPECT_EQ(countingPrefix(words, count, 5), count);
  });
  EXPECT_EQ(currentStats().deviceToHostBytes, 4 * count);
}

ADSM_TEST(Threads, AWriteThatRacesAnEagerFlushIsKept, {"PROTOCOL", "rolling"}, {"ROLLING_SIZE", "1"},
          {"BLOCK_SIZE", "4K"}) {
  constexpr std::size_t each = 1024;
  constexpr Word rounds = 50;
  Word* words = shared(4 * each);
  onThreads(4, [&](int thread) {
    for (Word round = 0; round < rounds; ++round) {
      for (volatile Word& word : std::span(words + thread * each, each)) word = word + 1;
      std::this_thread::yield();
    }
  });
  ASSERT_OK(addToEach(words, 4 * each, 1));
  EXPECT_EQ(std::count(words, words + 4 * each, rounds + 1), 4 * each);
}

ADSM_TEST(Threads, AStoreAcrossTwoBlocksMakesProgress, {"PROTOCOL", "rolling"}, {"ROLLING_SIZE", "1"},
          {"BLOCK_SIZE", "4K"}) {
  struct [[gnu::packed]] Unaligned {
    volatile std::uint64_t value;
  };
  Word* words = onDevice(2048, 5);
  reinterpret_cast<Unaligned*>(words + 1023)->value = 0x0000000700000007;
  ASSERT_OK(addToEach(words, 2048, 1));
  EXPECT_EQ(words[1023], 8U);
  EXPECT_EQ(words[1024], 8U);
}

ADSM_TEST(Threads, TheCpuAndAKernelWriteNeighboursOnOnePage) {
  auto* forKernel = static_cast<Word*>(adsmCalloc(1, sizeof(Word)));
  auto* forCpu = static_cast<volatile Word*>(adsmCalloc(1, sizeof(Word)));
  ASSERT_EQ(forKernel + 4, forCpu);
  std::atomic<bool> done = false;
  Word written = 0;
  std::thread writer([&] {
    for (; !done; ++written) *forCpu = *forCpu + 1;
  });
  for (int round = 0; round < 100; ++round) EXPECT_OK(addToEach(forKernel, 1, 1));
  done = true;
  writer.join();
  EXPECT_EQ(*forKernel, 100U);
  EXPECT_EQ(Word{*forCpu}, written);
}

ADSM_TEST(Threads, AHostFunctionMayFaultAndCopy) {
  Word* words = onDevice(2 * wordsPerMebibyte, 5);
  const auto copyHalf = [](void* first) {
    std::memcpy(first, static_cast<char*>(first) + mebibyte, mebibyte);
  };
  ASSERT_OK(adsmLaunchHostFunc(nullptr, copyHalf, words));
  ASSERT_OK(addToEach(words, wordsPerMebibyte, 1));
  EXPECT_EQ(countingPrefix(words, wordsPerMebibyte, 6 + wordsPerMebibyte), wordsPerMebibyte);
}

ADSM_TEST(Fork, TheChildHasASnapshotOfItsOwn) {
  constexpr std::size_t count = 3 * wordsPerMebibyte;
  Word *words = onDevice(count, 5), *untouched = shared(count);
  auto* object = static_cast<Word*>(adsmCalloc(4, sizeof(Word)));
  ASSERT_OK(addToEach(object, 4, 9));
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t child = fork();
  if (child == 0) {
    const bool right = read(ends[0], untouched, 1) == 1 && countingPrefix(words, count, 5) == count &&
                       untouched[count - 1] == 0 && *object == 9;
    words[1] = *object = 0;
    _exit(right ? 0 : 1);
  }
  words[0] = 100;
  ASSERT_OK(addToEach(words, count, 1));
  EXPECT_EQ(countingPrefix(words + 1, count - 1, 7), count - 1);
  ASSERT_EQ(write(ends[1], "x", 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(words[0] + words[1] + *object + *untouched, 101U + 7 + 9 + 0);
}

ADSM_TEST(Fork, TheChildMayAllocateAndForkButNotLaunch) {
  Word* words = onDevice(wordsPerMebibyte, 5);
  const auto child = [&] {
    if (std::strstr(adsmGetErrorString(addToEach(words, 1, 1)), "forked child") == nullptr) return 1;
    if (inFork([&] { return static_cast<int>(words[2]); }) != 7) return 2;
    if (adsmFree(words) != adsmSuccess) return 3;
    const auto* zeros = static_cast<Word*>(adsmCalloc(1, mebibyte));
    if (zeros != words || std::count(zeros, zeros + wordsPerMebibyte, 0) != wordsPerMebibyte) return 4;
    std::exit(*static_cast<int*>(adsmCalloc(1, sizeof(int))));
  };
  EXPECT_EQ(inFork(child), 0);
  EXPECT_EQ(countingPrefix(words, wordsPerMebibyte, 5), wordsPerMebibyte);
}

ADSM_TEST(Fork, SystemAndPopenMoveNothing) {
  const Word* words = onDevice(wordsPerMebibyte, 5);
  EXPECT_EQ(std::system("exit 3"), 3 << 8);
  FILE* output = popen("echo 7", "r");
  EXPECT_EQ(fgetc(output), '7');
  EXPECT_EQ(pclose(output), 0);
  EXPECT_EQ(currentStats().deviceToHostBytes, 0U);
  EXPECT_EQ(*words, 5U);
}

TEST(Exit, WorksWithAKernelInFlightAndFreesInDestructors) {
  struct Owner {
    void *small = nullptr, *large = nullptr;
    ~Owner() {
      _exit(adsmFree(small) == adsmSuccess && adsmFree(large) == adsmSuccess && adsmMalloc(8) ? 42 : 1);
    }
  };
  const auto leave = [] {
    static Owner owner;
    useVirtualGpus();
    owner.small = adsmMalloc(8);
    owner.large = shared();
    setLater(static_cast<Word*>(owner.large), 100'000);
    std::exit(0);
  };
  EXPECT_EXIT(leave(), ExitedWithCode(42), "");
}

ADSM_TEST(AddressSpace, AtTheLimitOfMappingsItCoarsensAndGoesOn, {"BLOCK_SIZE", "4K"},
          {"PROTOCOL", "rolling"}, {"ROLLING_SIZE", "100000"}) {
  constexpr std::size_t pageWords = 1024, pages = 4000;
  Word* words = onDevice(pages * pageWords, 5);
  expectRoundTrip();
  std::size_t most = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> most;
  auto* others =
      static_cast<char*>(mmap(nullptr, 4096 * most, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::size_t page = 0;
  while (page < most && mprotect(others + 4096 * page, 4096, PROT_READ) == 0) page += 2;
  ASSERT_EQ(munmap(others + 4096, 4096 * 1000), 0);

  for (page = 0; page < pages; page += 2) words[page * pageWords] = 0;
  munmap(others, 4096 * most);
  ASSERT_OK(addToEach(words, pages * pageWords, 1));
  for (page = 0; page < pages; ++page)
    ASSERT_EQ(words[page * pageWords], page % 2 == 0 ? 1 : 6 + page * pageWords);
}

ADSM_TEST(AddressSpace, LimitsOnAddressesLockedMemoryAndFilesAreRespected) {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  limit(RLIMIT_AS, rlim_t{8} << 30);
#endif
  limit(RLIMIT_MEMLOCK, 0);
  limit(RLIMIT_FSIZE, 100 * mebibyte);
  Word* words = onDevice(wordsPerMebibyte, 5);
  EXPECT_EQ(inFork([&] { return static_cast<int>(words[1]); }), 6);
  EXPECT_EQ(countingPrefix(words, wordsPerMebibyte, 5), wordsPerMebibyte);
  EXPECT_EQ(adsmMalloc(std::size_t{1} << 41), nullptr);
}

}  // namespace
}  // namespace adsm::test
