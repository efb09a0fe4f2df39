// What only adsm-ga promises: where operations run, which bytes move, and that an owner need not help.
#include <adsm/adsm.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "tests/ga/support.hpp"

namespace adsm::test {
namespace {

constexpr int side = 512;
int me = 0, ranks = 0;

// Summed over the ranks.
struct Traffic {
  long toDevices, toHost, launches;
};

template <typename Work>
Traffic trafficOf(const Work& work) {
  adsmStats before{sizeof before}, after{sizeof after};
  GA_Sync();
  adsmGetStats(&before);
  GA_Sync();
  work();
  GA_Sync();
  adsmGetStats(&after);
  long sums[] = {static_cast<long>(after.hostToDeviceBytes - before.hostToDeviceBytes),
                 static_cast<long>(after.deviceToHostBytes - before.deviceToHostBytes),
                 static_cast<long>(after.launches - before.launches)};
  GA_Lgop(sums, 3, "+");
  return {sums[0], sums[1], sums[2]};
}

void touchOwnPart(int handle) {
  void* memory = nullptr;
  int length = 0;
  NGA_Access_block_segment(handle, me, static_cast<void*>(&memory), &length);
  sendToDevices(memory, length * sizeof(double));
}

// Each rank has `side` rows.
int createOnDevices(double value, int ghosts = 0) {
  const int dims[] = {side * ranks, side}, chunk[] = {1, side}, width[] = {ghosts, ghosts};
  const int handle = NGA_Create_ghosts(C_DBL, 2, dims, width, "on GPUs", chunk);
  GA_Fill(handle, &value);
  touchOwnPart(handle);
  GA_Sync();
  return handle;
}

void exactBytes() {
  const int handle = createOnDevices(3), next = (me + 1) % ranks, ld = 3;
  const int lo[] = {next * side + 5, 7}, hi[] = {next * side + 104, 9};
  const long bytes = ranks * 300 * sizeof(double);
  std::vector<double> values(300);
  Traffic moved = trafficOf([&] { NGA_Get(handle, lo, hi, values.data(), &ld); });
  REQUIRE(moved.toHost == bytes && moved.toDevices == 0 && std::ranges::count(values, 3) == 300);
  const double two = 2;
  for (const bool adds : {false, true}) {
    moved = trafficOf([&] {
      touchOwnPart(handle);
      GA_Sync();
      adds ? NGA_Acc(handle, lo, hi, values.data(), &ld, &two) : NGA_Put(handle, lo, hi, values.data(), &ld);
      GA_Sync();
      touchOwnPart(handle);
    });
    REQUIRE(moved.toHost == (adds ? bytes : 0) && moved.toDevices == bytes);
  }
  REQUIRE(GA_Ddot(handle, handle) == ranks * (9.0 * (side * side - 300) + 81 * 300));
  GA_Destroy(handle);
}

void kernelsWhereTheDataIs() {
  const int a = createOnDevices(1), b = createOnDevices(2), c = GA_Duplicate(a, "new");
  const double two = 2, three = 3;
  double dot = 0;
  const Traffic moved = trafficOf([&] {
    GA_Fill(c, &three);
    GA_Scale(a, &two);
    GA_Add(&two, a, &three, b, b);
    GA_Copy(b, a);
    dot = GA_Ddot(a, c);
  });
  REQUIRE(dot == 30.0 * side * side * ranks && moved.launches == 5 * ranks);
  REQUIRE(moved.toDevices == 0 && moved.toHost <= 1024 * ranks);
  for (const int handle : {a, b, c}) GA_Destroy(handle);
}

// Only what another rank needs crosses the bus.
void matricesStayOnDevices() {
  const int dims[] = {32 * ranks, 32 * ranks}, chunk[] = {1, 32 * ranks}, n = dims[0];
  const int a = NGA_Create(C_DBL, 2, dims, "a", chunk), b = GA_Duplicate(a, "b"), c = GA_Duplicate(a, "c");
  const double two = 2;
  GA_Fill(a, &two);
  for (const int handle : {a, b, c}) touchOwnPart(handle);
  const long others = 32L * (n - 32) * ranks * sizeof(double);
  Traffic moved = trafficOf([&] { GA_Transpose(a, b); });
  REQUIRE(moved.toHost == others && moved.toDevices == others);
  moved = trafficOf([&] { GA_Dgemm('n', 'n', n, n, n, 1, a, b, 0, c); });
  REQUIRE(moved.toDevices == others * ranks && GA_Ddot(a, c) == 8.0 * n * n * n);
  for (const int handle : {a, b, c}) GA_Destroy(handle);
}

void hostDataLaunchesNothing() {
  const int length = 4 << 20, handle = NGA_Create(C_INT, 1, &length, "on the host", nullptr), two = 2;
  const Traffic moved = trafficOf([&] {
    int first = 0, last = 0, *own = nullptr;
    NGA_Distribution(handle, me, &first, &last);
    NGA_Access(handle, &first, &last, static_cast<void*>(&own), nullptr);
    std::fill(own, own + (last + 1 - first), 3);
    GA_Scale(handle, &two);
    REQUIRE(GA_Idot(handle, handle) == 36 * length);
  });
  REQUIRE(moved.launches == 0 && moved.toDevices == 0);
  GA_Destroy(handle);
}

void ghostRowsAlone() {
  const int handle = createOnDevices(1, 1);
  const Traffic moved = trafficOf([&] {
    GA_Update_ghosts(handle);
    touchOwnPart(handle);
  });
  const long rows = ranks > 1 ? 2 * ranks : 0;
  REQUIRE(moved.toHost == rows * side * 8 && moved.toDevices == rows * (side + 2) * 8);
  GA_Destroy(handle);
}

// The last rank makes no call until the first has made a file.
void ownerThatComputes() {
  const int handle = createOnDevices(4), onHost = GA_Duplicate(handle, "on the host");
  const int element[] = {side * ranks - 1, 0};
  if (me == 0) {
    for (const int array : {handle, onHost}) {
      double value = 5;
      NGA_Put(array, element, element, &value, nullptr);
      NGA_Acc(array, element, element, &value, nullptr, &value);
      GA_Fence();
      NGA_Get(array, element, element, &value, nullptr);
      REQUIRE(value == 30);
    }
    std::fclose(std::fopen("served", "w"));
  }
  while (me == ranks - 1 && access("served", F_OK) != 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  // Now it waits in MPI, while the first rank reads what its kernel wrote.
  double value = 0;
  const int other[] = {side * ranks - 2, 0};
  if (me == 0) NGA_Get(handle, other, other, &value, nullptr);
  MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  REQUIRE(value == 4);
  GA_Destroy(handle);
  GA_Destroy(onHost);
  if (me == 0) unlink("served");
}

// The last of a burst of puts would otherwise wait for more to share its message.
void barrierInPlaceOfSync() {
  const int length = 20 * ranks, handle = NGA_Create(C_INT, 1, &length, "burst", nullptr),
            last = 20 * me + 19;
  for (int round = 1; round < 10; ++round) {
    const int first = (me + 1) % ranks * 20;
    for (int index = first; index < first + 20; ++index) NGA_Put(handle, &index, &index, &round, nullptr);
    MPI_Barrier(MPI_COMM_WORLD);
    int found = 0;
    NGA_Get(handle, &last, &last, &found, nullptr);
    REQUIRE(found == round);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  GA_Destroy(handle);
}

void buffersOnDevices() {
  const int handle = createOnDevices(6), next = (me + 1) % ranks, ld = side;
  const int lo[] = {next * side, 0}, hi[] = {next * side + 99, side - 2};
  double* buffer = nullptr;
  REQUIRE(adsmAlloc(reinterpret_cast<void**>(&buffer), 100 * side * sizeof *buffer) == adsmSuccess);
  const double one = 1;
  for (int round = 0; round < 2; ++round) {
    sendToDevices(buffer, 100 * side * sizeof *buffer);
    NGA_Get(handle, lo, hi, buffer, &ld);
    sendToDevices(buffer, 100 * side * sizeof *buffer);
    NGA_Acc(handle, lo, hi, buffer, &ld, &one);
    GA_Sync();
  }
  REQUIRE(std::count(buffer, buffer + 100 * side, 12) == 100 * (side - 1));
  adsmFree(buffer);
  GA_Destroy(handle);
}

void threads() {
  constexpr int count = 3, turns = 200, length = 2;
  const int handle = NGA_Create(C_INT, 1, &length, "threads", nullptr), first = 0, last = 1, ones[] = {1, 1};
  std::vector<std::thread> all(count);
  for (std::thread& thread : all) {
    thread = std::thread([&] {
      for (int turn = 0; turn < turns; ++turn) {
        NGA_Acc(handle, &first, &last, ones, nullptr, ones);
        NGA_Read_inc(handle, &last, 1);
      }
    });
  }
  for (std::thread& thread : all) thread.join();
  GA_Sync();
  int sums[2];
  NGA_Get(handle, &first, &last, sums, nullptr);
  REQUIRE(sums[0] == count * turns * ranks && sums[1] == 2 * sums[0]);
  GA_Destroy(handle);
}

}  // namespace
}  // namespace adsm::test

int main(int argc, char** argv) {
  using namespace adsm::test;
  GA_Initialize();
  me = GA_Nodeid();
  ranks = GA_Nnodes();
  runSteps(argc, argv,
           {{"host", hostDataLaunchesNothing},
            {"bytes", exactBytes},
            {"kernels", kernelsWhereTheDataIs},
            {"matrices", matricesStayOnDevices},
            {"ghosts", ghostRowsAlone},
            {"owner", ownerThatComputes},
            {"barrier", barrierInPlaceOfSync},
            {"buffers", buffersOnDevices},
            {"threads", threads}});
  GA_Terminate();
}
