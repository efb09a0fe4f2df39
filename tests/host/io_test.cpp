#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <thread>

#include "tests/host/support.hpp"

extern "C" {
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __pread_chk(int, void*, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void*, size_t, off_t, size_t);
ssize_t __recv_chk(int, void*, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void*, size_t, size_t, int, sockaddr*, socklen_t*);
size_t __fread_chk(void*, size_t, size_t, size_t, FILE*);
size_t __fread_unlocked_chk(void*, size_t, size_t, size_t, FILE*);
}

namespace adsm::test {
namespace {

int fileWith(const std::vector<Word>& words) {
  const int file = memfd_create("test", 0);
  EXPECT_EQ(pwrite(file, words.data(), words.size() * sizeof(Word), 0), ssize_t(words.size() * sizeof(Word)));
  return file;
}

std::string pathOf(int file) {
  return "/proc/self/fd/" + std::to_string(file);
}

struct Call {
  const char* name;
  std::function<ssize_t(int file, char* buffer, std::size_t bytes)> make;
};

template <typename Use>
ssize_t throughStream(int file, const char* mode, const Use& use) {
  FILE* stream = fdopen(dup(file), mode);
  const std::size_t moved = use(stream);
  return fclose(stream) == 0 ? static_cast<ssize_t>(moved) : -1;
}

struct Message {
  Message(char* buffer, std::size_t bytes) : pieces{{buffer, 7}, {buffer + 7, bytes - 7}} {}
  iovec pieces[2];
  mmsghdr one{.msg_hdr = {.msg_iov = pieces, .msg_iovlen = 2}};
};

#define CALL(...)                                                \
  Call {                                                         \
    #__VA_ARGS__, [](int f, char* p, std::size_t n) -> ssize_t { \
      [[maybe_unused]] Message m(p, n);                          \
      return __VA_ARGS__;                                        \
    }                                                            \
  }
#define STREAM(mode, ...) CALL(throughStream(f, mode, [&](FILE* s) { return __VA_ARGS__; }))

const Call fileReads[] = {
    CALL(read(f, p, n)),
    CALL(__read_chk(f, p, n, n)),
    CALL(pread(f, p, n, 0)),
    CALL(pread64(f, p, n, 0)),
    CALL(__pread_chk(f, p, n, 0, n)),
    CALL(__pread64_chk(f, p, n, 0, n)),
    CALL(readv(f, m.pieces, 2)),
    CALL(preadv(f, m.pieces, 2, 0)),
    CALL(preadv64(f, m.pieces, 2, 0)),
    CALL(preadv2(f, m.pieces, 2, 0, 0)),
    CALL(preadv64v2(f, m.pieces, 2, 0, 0)),
    STREAM("r", 4 * fread(p, 4, n / 4, s)),
    STREAM("r", (fread_unlocked)(p, 1, n, s)),
    STREAM("r", __fread_chk(p, n, 1, n, s)),
    STREAM("r", __fread_unlocked_chk(p, n, 1, n, s)),
    CALL(std::ifstream(pathOf(f)).read(p, n).gcount()),
};
const Call fileWrites[] = {
    CALL(write(f, p, n)),
    CALL(pwrite(f, p, n, 0)),
    CALL(pwrite64(f, p, n, 0)),
    CALL(writev(f, m.pieces, 2)),
    CALL(pwritev(f, m.pieces, 2, 0)),
    CALL(pwritev64(f, m.pieces, 2, 0)),
    CALL(pwritev2(f, m.pieces, 2, 0, 0)),
    CALL(pwritev64v2(f, m.pieces, 2, 0, 0)),
    STREAM("w", 4 * fwrite(p, 4, n / 4, s)),
    STREAM("w", (fwrite_unlocked)(p, 1, n, s)),
    CALL(std::ofstream(pathOf(f)).write(p, n).flush() ? n : 0),
};
const Call receives[] = {
    CALL(recv(f, p, n, 0)),
    CALL(__recv_chk(f, p, n, n, 0)),
    CALL(recvfrom(f, p, n, 0, nullptr, nullptr)),
    CALL(__recvfrom_chk(f, p, n, n, 0, nullptr, nullptr)),
    CALL(recvmsg(f, &m.one.msg_hdr, 0)),
    CALL(recvmmsg(f, &m.one, 1, 0, nullptr) == 1 ? m.one.msg_len : 0),
};
const Call sends[] = {
    CALL(send(f, p, n, 0)),
    CALL(sendto(f, p, n, 0, nullptr, 0)),
    CALL(sendmsg(f, &m.one.msg_hdr, 0)),
    CALL(sendmmsg(f, &m.one, 1, 0) == 1 ? m.one.msg_len : 0),
};

// The source is a word short, so the last word must keep what the device had; so must the one before the
// start.
void expectShortRead(const Call& call, int file, std::size_t count) {
  SCOPED_TRACE(call.name);
  Word* words = onDevice(count + 2, 900);
  const std::uint64_t fetched = currentStats().deviceToHostBytes;
  EXPECT_EQ(call.make(file, reinterpret_cast<char*>(words + 1), 4 * (count + 1)), ssize_t(4 * count));
  if (count > wordsPerMebibyte) {
    EXPECT_LE(currentStats().deviceToHostBytes - fetched, 128U << 10) << "it fetched what it overwrote";
  }
  ASSERT_OK(addToEach(words, count + 2, 1));
  EXPECT_EQ(words[0], 901U);
  EXPECT_EQ(countingPrefix(words + 1, count, 6), count);
  EXPECT_EQ(words[count + 1], 902 + count);
  adsmFree(words);
}

ADSM_TEST(Io, EveryReadFillsMemoryThatADeviceHolds, {"BLOCK_SIZE", "64K"}, {"VIRTUAL_CHECK", "off"}) {
  for (const std::size_t count : {std::size_t{3000}, 5 * wordsPerMebibyte / 2}) {
    const int file = fileWith(counting(count, 5));
    for (const Call& call : fileReads) {
      lseek(file, 0, SEEK_SET);
      expectShortRead(call, file, count);
    }
  }
}

ADSM_TEST(Io, EveryWriteSeesAKernelsResult, {"VIRTUAL_CHECK", "off"}) {
  for (const std::size_t count : {std::size_t{3000}, wordsPerMebibyte}) {
    for (const Call& call : fileWrites) {
      const int file = fileWith({});
      Word* words = onDevice(count, 5);
      EXPECT_EQ(call.make(file, reinterpret_cast<char*>(words), 4 * count), ssize_t(4 * count)) << call.name;
      std::vector<Word> written(count);
      EXPECT_EQ(pread(file, written.data(), 4 * count, 0), ssize_t(4 * count));
      EXPECT_EQ(countingPrefix(written.data(), count, 5), count) << call.name;

      const std::uint64_t sent = currentStats().hostToDeviceBytes;
      ASSERT_OK(addToEach(words, count, 1));
      EXPECT_EQ(currentStats().hostToDeviceBytes, sent) << "the device lost its copy";
    }
  }
}

ADSM_TEST(Io, EverySocketCallWorks) {
  constexpr std::size_t count = 3000;
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
  for (std::size_t index = 0; index < std::size(receives); ++index) {
    const Call& call = sends[index % std::size(sends)];
    EXPECT_EQ(call.make(ends[0], reinterpret_cast<char*>(onDevice(count, 5)), 4 * count), ssize_t(4 * count));
    expectShortRead(receives[index], ends[1], count);
  }
}

ADSM_TEST(Io, AMessagesHeaderAndControlDataMayBeSharedToo) {
  struct Letter {
    msghdr header;
    iovec piece;
    alignas(cmsghdr) char control[2 * CMSG_SPACE(sizeof(int))];
    char text[8];
  };
  Letter *sent = shared<Letter>(), *received = shared<Letter>();
  for (Letter* letter : {sent, received}) {
    letter->piece = {letter->text, letter == sent ? 8U : 4U};
    letter->header = {nullptr, 0, &letter->piece, 1, letter->control, sizeof letter->control};
  }
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
  std::strcpy(sent->text, "1234567");
  sent->header.msg_controllen = CMSG_SPACE(sizeof(int));
  *CMSG_FIRSTHDR(&sent->header) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};

  takeEverythingFromTheHost();
  ASSERT_EQ(sendmsg(ends[0], &sent->header, 0), 8);
  ASSERT_EQ(recvmsg(ends[1], &received->header, MSG_TRUNC), 8);
  EXPECT_STREQ(received->text, "1234");
  EXPECT_EQ(received->header.msg_flags, MSG_TRUNC);
  EXPECT_EQ(received->header.msg_controllen, CMSG_SPACE(sizeof(int)));
  EXPECT_EQ(CMSG_FIRSTHDR(&received->header)->cmsg_type, SCM_RIGHTS);
}

ADSM_TEST(Io, PathsStatusAndStreamBuffersMayBeShared) {
  char *path = shared<char>(64), *buffer = shared<char>(BUFSIZ);
  auto* status = shared<struct stat>();
  pathOf(fileWith({'7'})).copy(path, 64);
  takeEverythingFromTheHost();
  EXPECT_GE(open(path, O_RDONLY), 0);
  takeEverythingFromTheHost();
  ASSERT_EQ(stat(path, status), 0);
  EXPECT_EQ(status->st_size, 4);
  takeEverythingFromTheHost();
  FILE* stream = fopen(path, "r");
  ASSERT_NE(stream, nullptr);
  setbuf(stream, buffer);  // NOLINT(bugprone-unsafe-functions)
  EXPECT_EQ(fgetc(stream), '7');
  EXPECT_EQ(getrandom(buffer, 16, 0), 16);
}

ADSM_TEST(Io, AFailedCallKeepsItsErrorAndChangesNothing) {
  Word* words = onDevice(wordsPerMebibyte, 5);
  EXPECT_EQ(read(-1, words, mebibyte), -1);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(write(-1, words, mebibyte), -1);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(countingPrefix(words, wordsPerMebibyte, 5), wordsPerMebibyte);
}

ADSM_TEST(Io, ALargeReadIsUploadedAsItArrives, {"VIRTUAL_CHECK", "off"}) {
  constexpr std::size_t count = 9 * wordsPerMebibyte;
  Word* words = shared(count);
  ASSERT_EQ(read(fileWith(counting(count, 5)), words, 4 * count), ssize_t(4 * count));
  EXPECT_EQ(currentStats().hostToDeviceBytes, 4 * count);
  ASSERT_OK(addToEach(words, count, 1));
  EXPECT_EQ(currentStats().hostToDeviceBytes, 4 * count);
  EXPECT_EQ(countingPrefix(words, count, 6), count);
}

// The read asks for the first half of a page, and kernels go on using the second.
void launchDuringABlockedRead(const std::function<ssize_t(int, Word*, std::size_t)>& readInto) {
  constexpr std::size_t half = 512;
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  Word* words = onDevice(2 * half, 100);
  std::thread reader([&] { EXPECT_EQ(readInto(ends[0], words, 4 * half), ssize_t(4 * half)); });
  for (Word round = 1; round <= 20; ++round) {
    takeEverythingFromTheHost();
    EXPECT_OK(addToEach(words + half, half, 1));
    EXPECT_EQ(countingPrefix(words + half, half, 100 + half + round), half);
    usleep(1000);
  }
  takeEverythingFromTheHost();
  EXPECT_EQ(write(ends[1], counting(half, 5).data(), 4 * half), ssize_t(4 * half));
  reader.join();
  ASSERT_OK(addToEach(words, 2 * half, 1));
  EXPECT_EQ(countingPrefix(words, half, 6), half);
  EXPECT_EQ(countingPrefix(words + half, half, 121 + half), half);
}

TEST(Io, AReadMayBlockWhileAnotherThreadLaunches) {
  for (const char* protocol : protocols) {
    inProcess(withDevices({{"PROTOCOL", protocol}}), [] { launchDuringABlockedRead(read); });
  }
}

TEST(HostAccess, CoversARawReadThatBlocksWhileAnotherThreadLaunches) {
  const auto rawRead = [](int file, Word* words, std::size_t bytes) {
    EXPECT_OK(adsmHostAccessBegin(words, bytes, adsmAccessWrite));
    const ssize_t result = syscall(SYS_read, file, words, bytes);
    EXPECT_OK(adsmHostAccessEnd(words));
    return result;
  };
  for (const char* protocol : protocols) {
    inProcess(withDevices({{"PROTOCOL", protocol}, {"SPLIT", "always"}}),
              [&] { launchDuringABlockedRead(rawRead); });
  }
}

ADSM_TEST(HostAccess, ForReadingKeepsTheDevicesCopyAndShowsLaterWrites) {
  const int file = fileWith({});
  Word* words = onDevice(1024, 5);
  ASSERT_EQ(syscall(SYS_write, file, words, 2048), -1);
  ASSERT_OK(adsmHostAccessBegin(words, 2048, adsmAccessRead));
  const std::uint64_t sent = currentStats().hostToDeviceBytes;
  ASSERT_OK(addToEach(words + 512, 512, 1));
  EXPECT_EQ(currentStats().hostToDeviceBytes, sent);
  EXPECT_EQ(syscall(SYS_write, file, words, 2048), 2048);
  EXPECT_EQ(countingPrefix(words + 512, 512, 518), 512U);
  ASSERT_OK(adsmHostAccessEnd(words));
  ASSERT_OK(addToEach(words, 512, 1));
  EXPECT_EQ(countingPrefix(words, 1024, 6), 1024U);
}

ADSM_TEST(HostAccess, LastsUntilTheLastScopeOnAPageEnds) {
  const int zeros = open("/dev/zero", O_RDONLY);
  Word* words = onDevice(1024, 5);
  ASSERT_OK(adsmHostAccessBegin(words, 8, adsmAccessReadWrite));
  ASSERT_OK(adsmHostAccessBegin(words + 8, 8, adsmAccessWrite));
  ASSERT_OK(adsmHostAccessEnd(words));
  takeEverythingFromTheHost();
  EXPECT_EQ(syscall(SYS_read, zeros, words + 8, 8), 8);
  ASSERT_OK(adsmHostAccessEnd(words + 8));
  takeEverythingFromTheHost();
  EXPECT_EQ(syscall(SYS_read, zeros, words + 8, 8), -1);
}

ADSM_TEST(HostAccess, RefusesMisuse) {
  Word* words = shared(16);
  EXPECT_EQ(adsmHostAccessBegin(words, 65, adsmAccessRead), adsmErrorInvalidValue);
  EXPECT_EQ(adsmHostAccessBegin(words, SIZE_MAX, adsmAccessRead), adsmErrorInvalidValue);
  EXPECT_EQ(adsmHostAccessBegin(nullptr, 4, adsmAccessRead), adsmErrorInvalidValue);
  EXPECT_EQ(adsmHostAccessEnd(words), adsmErrorInvalidValue);
  ASSERT_OK(adsmHostAccessBegin(words + 1, 4, adsmAccessRead));
  EXPECT_OK(adsmFree(words));
  ASSERT_EQ(onDevice(16, 5), words);
  EXPECT_EQ(syscall(SYS_write, fileWith({}), words, 4), -1) << "the scope outlived its memory";
  EXPECT_OK(adsmHostAccessEnd(words + 1));
  Word ordinary = 0;
  EXPECT_OK(adsmHostAccessBegin(&ordinary, 4, adsmAccessWrite));
  EXPECT_OK(adsmHostAccessEnd(&ordinary));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // which have their own memcpy
ADSM_TEST(Bulk, CopiesAndFillsOfDeviceDataStayOnTheDevice) {
  constexpr std::size_t count = wordsPerMebibyte;
  Word *source = onDevice(count, 5), *copy = shared(count), *moved = onDevice(count, 77);
  const adsmStats before = currentStats();
  std::memcpy(copy, source, mebibyte);
  std::memmove(moved, source, mebibyte);
  std::memset(source, 1, mebibyte);
  ASSERT_OK(addToEachOf(copy, source, count));
  EXPECT_EQ(currentStats().deviceToHostBytes, before.deviceToHostBytes);
  EXPECT_EQ(currentStats().hostToDeviceBytes, before.hostToDeviceBytes);
  EXPECT_EQ(countingPrefix(copy, count, 0x01010106), count);
  EXPECT_EQ(countingPrefix(moved, count, 5), count);
}
#endif

ADSM_TEST(Bulk, CopiesToAndFromOrdinaryMemoryMoveOnlyWhatTheyNeed) {
  constexpr std::size_t count = wordsPerMebibyte;
  Word* words = onDevice(count, 77);
  std::vector<Word> ordinary = counting(count, 5);
  std::memcpy(words, ordinary.data(), mebibyte);
  EXPECT_EQ(currentStats().deviceToHostBytes, 0U);
  ASSERT_OK(addToEach(words, count, 1));
  std::memcpy(ordinary.data(), words, mebibyte);
  EXPECT_EQ(currentStats().deviceToHostBytes, mebibyte);
  EXPECT_EQ(countingPrefix(ordinary.data(), count, 6), count);

  ASSERT_OK(addToEach(words, count, 1));
  std::memmove(words + 1, words, mebibyte - 4);
  EXPECT_EQ(countingPrefix(words + 1, count - 1, 7), count - 1);
}

}  // namespace
}  // namespace adsm::test
