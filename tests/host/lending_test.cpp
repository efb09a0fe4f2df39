#include <unistd.h>

#include <array>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

constexpr std::size_t count = 4 * wordsPerMebibyte;

void moveAColumn() {
  Word* words = onDevice(count, 1);
  std::vector<adsmSpan> column(100);
  for (std::size_t row = 0; row < 100; ++row) column[row] = {words + row * 5000 + 7, sizeof(Word)};
  std::vector<Word> packed(column.size());
  const adsmStats moved = statsOf([&] {
    EXPECT_OK(adsmHostRead(packed.data(), column.data(), column.size()));
    for (std::size_t row = 0; row < 100; ++row) EXPECT_EQ(packed[row]++, row * 5000 + 8);
    EXPECT_OK(adsmHostWrite(column.data(), column.size(), packed.data()));
    EXPECT_OK(addToEach(words, count, 1));
  });
  EXPECT_EQ(moved.deviceToHostBytes, 400U);
  EXPECT_EQ(moved.hostToDeviceBytes, 400U);
  EXPECT_EQ(moved.readFaults + moved.writeFaults, 0U);
  for (const adsmSpan& span : column) --*static_cast<Word*>(span.ptr);
  EXPECT_EQ(countingPrefix(words, count, 2), count);
}

TEST(ExactCopies, MoveOnlyTheirBytes) {
  for (const char* protocol : {"adaptive", "rolling", "lazy"})
    inProcess(withDevices({{"PROTOCOL", protocol}}), moveAColumn);
}

ADSM_TEST(ExactCopies, TakeOrdinaryMemoryAndRefuseBadSpans) {
  Word ordinary = 5;
  Word* words = shared(4);
  words[3] = 6;
  std::array<Word, 2> packed{};
  std::array<adsmSpan, 2> spans{{{words + 3, sizeof(Word)}, {&ordinary, sizeof(Word)}}};
  EXPECT_OK(adsmHostRead(packed.data(), spans.data(), 2));
  EXPECT_EQ(packed, (std::array<Word, 2>{6, 5}));
  EXPECT_TRUE(adsmMayBeShared(words, 1));
  EXPECT_FALSE(adsmMayBeShared(&ordinary, sizeof ordinary));
  EXPECT_EQ(adsmHostRead(words, spans.data(), 2), adsmErrorInvalidValue);
  spans[0].bytes *= 2;
  EXPECT_EQ(adsmHostWrite(spans.data(), 1, packed.data()), adsmErrorInvalidValue);
}

struct Borrower {
  explicit Borrower(Word* words) : lent(words) {
    EXPECT_OK(adsmExport(&handle, words));
    EXPECT_OK(adsmImport(reinterpret_cast<void**>(&view), &handle));
  }
  ~Borrower() {
    EXPECT_OK(adsmLend(lent, nullptr, nullptr));
    EXPECT_OK(adsmImportClose(view, &handle));
  }

  int borrow() {
    const auto change = [](void* user, int granted) {
      static_cast<Borrower*>(user)->access = granted;
      return static_cast<Borrower*>(user)->hasWritten;
    };
    EXPECT_OK(adsmLend(lent, change, this));
    return access;
  }

  Word *lent, *view = nullptr;
  adsmMemoryHandle handle{};
  int access = 0, hasWritten = 0;
};

void lendAroundKernels() {
  Word *words = shared(count), *sums = shared(count);
  Borrower borrower(words);
  ASSERT_EQ(borrower.borrow(), adsmAccessReadWrite);
  std::iota(words, words + count - 1, 1);
  EXPECT_OK(addToEach(sums, count, 1));
  ASSERT_EQ(borrower.access, adsmAccessReadWrite) << "neither the CPU nor another array's kernel ends it";
  borrower.view[count - 1] = count;
  borrower.hasWritten = 1;

  EXPECT_OK(addToEachOf(sums, words, count));
  EXPECT_EQ(borrower.access, 0);
  EXPECT_EQ(countingPrefix(sums, count, 2), count);
  EXPECT_EQ(countingPrefix(words, count, 1), count);
  EXPECT_NE(borrower.borrow() & adsmAccessRead, 0);

  EXPECT_OK(addToEach(words, count, 5));
  EXPECT_EQ(borrower.access, 0);
  EXPECT_EQ(countingPrefix(words, count, 6), count);
  ASSERT_NE(borrower.borrow() & adsmAccessRead, 0);
  EXPECT_EQ(countingPrefix(borrower.view, count, 6), count);
}

TEST(Loans, EndWhenAKernelNeedsTheMemory) {
  for (const char* protocol : protocols) inProcess(withDevices({{"PROTOCOL", protocol}}), lendAroundKernels);
}

ADSM_TEST(Loans, AreRefusedWhileOnlyADeviceHoldsSome) {
  EXPECT_EQ(Borrower(onDevice(count, 1)).borrow(), 0);
}

ADSM_TEST(Loans, LeaveUnwrittenMemoryWithNothingToSend) {
  Borrower borrower(shared(count));
  ASSERT_EQ(borrower.borrow(), adsmAccessReadWrite);
  EXPECT_EQ(statsOf([&] { EXPECT_OK(addToEach(borrower.lent, count, 1)); }).hostToDeviceBytes, 0U);
}

ADSM_TEST(Loans, ReachAnotherProcess) {
  Borrower borrower(shared(count));
  borrower.borrow();
  if (fork() == 0) {
    Word* view = nullptr;
    if (adsmImport(reinterpret_cast<void**>(&view), &borrower.handle) == adsmSuccess) view[9] = 77;
    _exit(0);
  }
  wait(nullptr);
  borrower.hasWritten = 1;
  EXPECT_OK(addToEach(borrower.lent, count, 1));
  EXPECT_EQ(borrower.lent[9], 78U);
}

ADSM_TEST(Loans, NeedPagesOfTheirOwnAndATrueHandle) {
  adsmMemoryHandle handle{};
  void* view = nullptr;
  EXPECT_EQ(adsmExport(&handle, adsmMalloc(8)), adsmErrorInvalidValue);
  EXPECT_EQ(adsmImport(&view, &handle), adsmErrorNotSupported);
}

}  // namespace
}  // namespace adsm::test
