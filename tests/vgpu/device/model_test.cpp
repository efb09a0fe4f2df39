// The modelled clock against times worked out by hand, in microseconds.
#include <unistd.h>

#include <fstream>
#include <map>
#include <thread>

#include "libadsm/vgpu/model/profile.hpp"
#include "tests/vgpu/device/support.hpp"

namespace adsm::test {
namespace {

using vgpu::model::parseProfile;

// A megabyte takes 100 up, 125 down, 50 to a peer and 10 in memory. Calls are free, unless a test says
// otherwise.
const std::map<std::string, double> roundNumbers = {
    {"upload_gb_per_s", 10},  {"download_gb_per_s", 8}, {"uplink_gb_per_s", 10},
    {"gpus_per_uplink", 1},   {"peer_gb_per_s", 20},    {"memory_gb_per_s", 100},
    {"pageable_gb_per_s", 2}, {"copy_latency_us", 5},   {"kernel_latency_us", 3},
    {"multiprocessors", 1},   {"threads_to_fill", 32},  {"giga_operations_per_s", 1e6},
    {"launch_call_us", 0},    {"copy_call_us", 0},      {"event_call_us", 0},
    {"other_call_us", 0}};
constexpr std::size_t megabyte = 1'000'000;
constexpr unsigned threads = 200, blocksPerMegabyte = megabyte / sizeof(unsigned) / threads;

void model(std::map<std::string, double> numbers = {}) {
  numbers.insert(roundNumbers.begin(), roundNumbers.end());
  const std::string path = testing::TempDir() + "adsm-profile-" + std::to_string(getpid());
  std::ofstream file(path);
  file << "version = 1\nbase = pcie5\n";
  for (const auto& [key, value] : numbers) file << key << " = " << value << '\n';
  file.close();
  driver::Driver::startModel(target().library, path);
  std::remove(path.c_str());
}

double now() {
  return static_cast<double>(driver::clock::moment()) / 1000;
}

// From `start` until the streams are idle. Each wait is a call of 1 µs, hidden behind the work but for the
// last ones; so the stream that ends last comes last.
double took(double start, std::initializer_list<CUstream> streams) {
  for (CUstream stream : streams) ok(cu().StreamSynchronize(stream));
  return now() - start;
}

struct Link {
  explicit Link(int device = 0) : context(contextOf(device)) {
    const OnDevice there(device);
    stream = newStream();
    memory = allocate(4 * megabyte);
  }
  void up(std::size_t bytes, std::size_t at = 0) const {
    ok(cu().MemcpyHtoDAsync(memory + at, host, bytes, stream));
  }
  void down(std::size_t bytes) const { ok(cu().MemcpyDtoHAsync(host, memory, bytes, stream)); }
  void from(const Link& peer, std::size_t bytes) const {
    ok(cu().MemcpyPeerAsync(memory, context, peer.memory, peer.context, bytes, stream));
  }

  CUcontext context;
  CUstream stream = nullptr;
  CUdeviceptr memory = 0;
  unsigned* host = allocatePinned(megabyte);
};

#define EXPECT_TIME(modelled, byHand) EXPECT_NEAR(modelled, byHand, 0.01)

PLAIN_TEST(Model, ALoneCopyTakesItsCallItsLatencyAndItsBytes) {
  model({{"copy_call_us", 4}});
  const Link link;
  double start = now();
  link.up(3 * megabyte);
  EXPECT_TIME(now() - start, 4);
  EXPECT_TIME(took(start, {link.stream}), 4 + 5 + 300);
  start = now();
  link.down(2 * megabyte);
  EXPECT_TIME(took(start, {link.stream}), 4 + 5 + 250);
}

PLAIN_TEST(Model, TwoCopiesOnOneLinkTakeTurnsButOppositeOnesOverlap) {
  model();
  const Link one, other;
  double start = now();
  one.up(megabyte);
  other.up(2 * megabyte);
  EXPECT_TIME(took(start, {one.stream}), 5 + 100);
  EXPECT_TIME(took(start, {other.stream}), 5 + 100 + 200);
  start = now();
  one.up(megabyte);
  other.down(megabyte);
  EXPECT_TIME(took(start, {one.stream, other.stream}), 5 + 125);
}

PLAIN_TEST(Model, OneCopyEngineServesBothDirectionsInTurn) {
  model({{"copy_engines", 1}});
  const Link one, other;
  const double start = now();
  one.up(megabyte);
  other.down(megabyte);
  EXPECT_TIME(took(start, {one.stream, other.stream}), 5 + 100 + 125);
}

PLAIN_TEST(Model, TwoGpusShareAnUplink) {
  model({{"gpus_per_uplink", 2}, {"uplink_gb_per_s", 16}});
  const Link one(0), other(1);
  const double start = now();
  one.up(megabyte);
  other.up(megabyte);
  // The second gets 6 GB/s while the first runs, and sends its last 0.4 MB at 10.
  EXPECT_TIME(took(start, {one.stream, other.stream}), 5 + 100 + 40);
}

PLAIN_TEST(Model, APeerCopyTakesThePeerLink) {
  model();
  const Link one(0), other(1);
  const double start = now();
  one.from(other, 2 * megabyte);
  EXPECT_TIME(took(start, {one.stream}), 5 + 100);
}

PLAIN_TEST(Model, TheDriverTellsOfTheProfilesMemoryAndOfAFastPeerLink) {
  model({{"peer_gb_per_s", 300}});
  EXPECT_EQ(2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
            100e9);
  int atomics = 0;
  ok(cu().DeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 0, 1));
  EXPECT_EQ(atomics, 1);
}

PLAIN_TEST(Model, WithoutPeerAccessACopyGoesDownAndUp) {
  model({{"peer_access", 0}});
  const Link one(0), other(1);
  EXPECT_FALSE(havePeers());
  const double start = now();
  one.from(other, megabyte);
  EXPECT_TIME(took(start, {one.stream}), 5 + 125 + 5 + 100);
}

PLAIN_TEST(Model, APageableCopyHoldsUpItsCaller) {
  model();
  const Link link;
  Words words(megabyte / sizeof(unsigned));
  const double start = now();
  ok(cu().MemcpyDtoHAsync(words.data(), link.memory, megabyte, link.stream));
  EXPECT_TIME(now() - start, 5 + 500);
}

// A piece takes 5 + 100 up, 3 + 20 to be read and written, and 5 + 125 down. After the first piece's first
// two stages, the slowest stage sets the pace.
void pipeline() {
  model();
  const Link link;
  CUstream computing = newStream(), returning = newStream();
  CUfunction add = kernel("add");
  CUevent begun = newEvent(0), ended = newEvent(0), passed = newEvent();
  const auto follow = [&](CUstream later, CUstream earlier) {
    ok(cu().EventRecord(passed, earlier));
    ok(cu().StreamWaitEvent(later, passed, 0));
  };
  unsigned* const results = allocatePinned(megabyte);
  const double start = now();
  ok(cu().EventRecord(begun, link.stream));
  for (std::size_t at = 0; at < 4 * megabyte; at += megabyte) {
    link.up(megabyte, at);
    follow(computing, link.stream);
    ok(launch(add, {blocksPerMegabyte, threads, computing}, link.memory + at, link.memory + at, 7U));
    follow(returning, computing);
    ok(cu().MemcpyDtoHAsync(results + at / sizeof(unsigned), link.memory + at, megabyte, returning));
  }
  ok(cu().EventRecord(ended, returning));
  EXPECT_TIME(took(start, {returning}), 105 + 23 + 4 * 130);
  float milliseconds = 0;
  ok(cu().EventElapsedTime(&milliseconds, begun, ended));
  EXPECT_TIME(1000 * milliseconds, 105 + 23 + 4 * 130);
  EXPECT_EQ(results[megabyte - 1], 7U);
}

PLAIN_TEST(Model, AThreeStagePipelineRunsAtThePaceOfItsSlowestStage) {
  pipeline();
}

CHECKING_TEST(Model, TheOrderInWhichWorkReallyRunsChangesNoTime) {
  pipeline();
}

PLAIN_TEST(Model, AKernelReadsHostMemoryAtTheLinksRate) {
  model();
  const Link link;
  CUfunction add = kernel("add");
  const CUdeviceptr host = devicePointerOf(link.host);
  const double start = now();
  ok(launch(add, {blocksPerMegabyte, threads, link.stream}, link.memory, host, 1U));
  EXPECT_TIME(took(start, {link.stream}), 3 + 100);
}

PLAIN_TEST(Model, ThreadBlocksRunInWaves) {
  model({{"multiprocessors", 4}, {"giga_operations_per_s", 1}, {"kernel_latency_us", 0}});
  const Link link;
  CUfunction add = kernel("add");
  const auto timeOf = [&](unsigned blocks) {
    const double start = now();
    ok(launch(add, {blocks, 32, link.stream}, link.memory, link.memory, 1U));
    return took(start, {link.stream});
  };
  // At least a load and a store of 4 operations and an addition, for 32 threads at a quarter of the rate.
  const double wave = timeOf(1);
  EXPECT_GE(wave, 9 * 32 * 4 / 1000.0);
  EXPECT_TIME(timeOf(4), wave);
  EXPECT_TIME(timeOf(5), 2 * wave);
  EXPECT_TIME(timeOf(12), 3 * wave);
}

PLAIN_TEST(Model, AQueryFollowsTheModelAndNotThisMachine) {
  model();
  const Link link;
  link.up(megabyte);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  int queries = 1;
  while (cu().StreamQuery(link.stream) == CUDA_ERROR_NOT_READY) ++queries;
  EXPECT_EQ(queries, 105);
}

PLAIN_TEST(Model, AKernelThatWaitsForTheHostHoldsUpOnlyItsStream) {
  model();
  const Link held, free;
  Gate gate(held.stream);
  const double start = now();
  free.up(megabyte);
  EXPECT_TIME(took(start, {free.stream}), 105);
  EXPECT_EQ(cu().StreamQuery(held.stream), CUDA_ERROR_NOT_READY);
  gate.open();
  ok(cu().StreamSynchronize(held.stream));
}

PLAIN_TEST(Model, MappingCostsWhatTheProfileSays) {
  model();
  const CUdeviceptr address = reserve(chunkBytes());
  const double start = now();
  mapChunk(address, 0);
  ok(cu().MemUnmap(address, chunkBytes()));
  EXPECT_TIME(now() - start, 193 + 1.5 + 36 + 26);
}

PLAIN_TEST(Model, SkippedWorkTakesItsTimeAndLeavesNoResult) {
  model();
  const Link link;
  CUfunction add = kernel("add");
  cu().library().find<adsmVirtualSkipWorkFunction>("adsmVirtualSkipWork")();
  const double start = now();
  link.up(megabyte);
  ok(launch(add, {blocksPerMegabyte, threads, link.stream}, link.memory, link.memory, 1U));
  EXPECT_TIME(took(start, {link.stream}), 105 + 23);
  expectFailure(cu().MemcpyDtoHAsync(link.host, link.memory, 4, link.stream), CUDA_ERROR_NOT_PERMITTED,
                "no result");
}

TEST(Profile, LineEndsCaseAndAByteOrderMarkDoNotMatter) {
  const auto profile =
      parseProfile("\xef\xbb\xbf# mine\r\nVERSION=1\r\n\r\n\tUpload_GB_per_s = 1.5E1 # x\rBase = NVLink8");
  EXPECT_EQ(profile.uploadBytesPerNs, 15);
  EXPECT_EQ(profile.multiprocessors, 132);
  EXPECT_EQ(profile.launchCallUs, 8);
  EXPECT_EQ(printProfile(parseProfile(printProfile(profile))), printProfile(profile));
}

TEST(Profile, AnErrorNamesTheLineOrTheKey) {
  const std::string head = "version = 1\r\nbase = pcie2\n";
  const std::pair<std::string, const char*> cases[] = {
      {"", "lacks the line \"version = 1\""},
      {"version = 2", "line 1: it has version \"2\""},
      {"version = 1\ngpus = 2", "lacks multiprocessors"},
      {"version = 1\nbase = pcie9", "line 2: the base \"pcie9\" is none of pcie2"},
      {head + "upload = 3", "line 3: \"upload\" is not a key"},
      {head + "[links]", "line 3: \"[links]\" is not of the form"},
      {head + "gpus = 2\nGPUS = 3", "line 4: gpus is given twice"},
      {head + "gpus = 2.5", "must be a whole number from 1 to 16"},
      {head + "peer_gb_per_s = 0", "line 3: peer_gb_per_s is \"0\""},
      {head + "map_us = nan", "map_us is \"nan\""},
      {head + "map_us = 1,5", "map_us is \"1,5\""},
      {head + "map_us =", "map_us is \"\""},
      {std::string("\xff\xfev\0", 4), "not UTF-8"}};
  for (const auto& [text, words] : cases) {
    std::string message;
    try {
      parseProfile(text);
    } catch (const vgpu::model::ProfileError& error) {
      message = error.what();
    }
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, message);
  }
}

}  // namespace
}  // namespace adsm::test
