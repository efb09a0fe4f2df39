// What ranks do at once, or together. Against Debian's library too.
#include <algorithm>
#include <numeric>
#include <vector>

#include "tests/ga/support.hpp"

namespace adsm::test {
namespace {

int me = 0, ranks = 0;

int create(int type, std::vector<int> dims) {
  const int handle =
      NGA_Create(type, static_cast<int>(dims.size()), dims.data(), text("cooperation"), nullptr);
  GA_Zero(handle);
  return handle;
}

void sendOwnPartToDevices(int handle, long elementBytes) {
  void* memory = nullptr;
  int length = 0;
  NGA_Access_block_segment(handle, me, static_cast<void*>(&memory), &length);
  sendToDevices(memory, length * elementBytes);
}

// The first half of the turns finds the data on the host, and the second on GPUs.
void accumulates() {
  constexpr int turns = 100, side = 100;
  const int handle = create(C_DBL, {side, side});
  std::vector<double> ones(side * side, 1), sums(ones.size());
  int lo[] = {0, 0}, hi[] = {side - 1, side - 1}, ld = side;
  double alpha = me + 1;
  for (int turn = 0; turn < 2 * turns; ++turn) {
    if (turn == turns) {
      GA_Sync();
      sendOwnPartToDevices(handle, sizeof(double));
      GA_Sync();
    }
    NGA_Acc(handle, lo, hi, ones.data(), &ld, &alpha);
  }
  GA_Sync();
  NGA_Get(handle, lo, hi, sums.data(), &ld);
  REQUIRE(std::ranges::count(sums, turns * ranks * (ranks + 1)) == side * side);
  GA_Destroy(handle);
}

// Meanwhile the owner keeps taking the counter's neighbours to a GPU, which closes the gate on the others.
void increments() {
  constexpr int turns = 400;
  const int handle = create(C_LONG, {16 * ranks});
  std::vector<int> taken(turns * ranks);
  int first = 0, last = 15;
  long* own = nullptr;
  if (me == 0) NGA_Access(handle, &first, &last, static_cast<void*>(&own), nullptr);
  for (int turn = 0; turn < turns; ++turn) {
    ++taken.at(NGA_Read_inc(handle, &first, 1));
    if (me == 0 && turn % 50 == 20) sendToDevices(own + 8, 8 * sizeof *own);
    if (turn % 50 != 49) continue;
    if (me == 0) own[8] = 0;
    GA_Sync();
  }
  GA_Igop(taken.data(), turns * ranks, text("+"));
  REQUIRE(std::ranges::count(taken, 1) == turns * ranks);
  GA_Destroy(handle);
}

void locks() {
  constexpr int turns = 30;
  const int handle = create(C_INT, {ranks});
  int last = ranks - 1, value = 0;
  REQUIRE(GA_Create_mutexes(3));
  for (int turn = 0; turn < turns; ++turn) {
    GA_Lock(1);
    GA_Init_fence();
    NGA_Get(handle, &last, &last, &value, nullptr);
    NGA_Put(handle, &last, &last, &++value, nullptr);
    GA_Fence();
    GA_Unlock(1);
  }
  GA_Sync();
  NGA_Get(handle, &last, &last, &value, nullptr);
  REQUIRE(value == turns * ranks && GA_Destroy_mutexes());
  GA_Destroy(handle);
}

// Long enough to be cut into many messages, contiguous and strided.
void largeTransfers() {
  constexpr int rows = 300, columns = 1000;
  int dims[] = {rows * ranks, columns}, chunk[] = {1, columns}, ld = columns, one = 1;
  const int handle = NGA_Create(C_INT, 2, dims, text("large"), chunk), next = (me + 1) % ranks;
  std::vector<int> sent(rows * columns), received(sent.size());
  std::iota(sent.begin(), sent.end(), me);
  for (const int round : {0, 1, 2, 3}) {
    const int width = round % 2 == 0 ? columns : columns - 3;
    int lo[] = {next * rows, 0}, hi[] = {next * rows + rows - 1, width - 1};
    if (round >= 2) sendOwnPartToDevices(handle, sizeof(int));
    GA_Sync();
    ga_nbhdl_t request = 0;
    NGA_NbPut(handle, lo, hi, sent.data(), &ld, &request);
    NGA_NbWait(&request);
    GA_Sync();
    NGA_Acc(handle, lo, hi, sent.data(), &ld, &one);
    GA_Sync();
    if (round >= 2) sendOwnPartToDevices(handle, sizeof(int));
    GA_Sync();
    std::ranges::fill(received, -1);
    NGA_NbGet(handle, lo, hi, received.data(), &ld, &request);
    while (NGA_NbTest(&request) == 0) {
    }
    for (int index = 0; index < rows * columns; ++index)
      REQUIRE(received[index] == (index % columns < width ? 2 * sent[index] : -1));
    GA_Sync();
  }
  GA_Destroy(handle);
}

void groups() {
  const int group = GA_Pgroup_split_irreg(GA_Pgroup_get_world(), me % 2), size = (ranks + 1 - me % 2) / 2;
  REQUIRE(GA_Pgroup_nnodes(group) == size && GA_Pgroup_nodeid(group) == me / 2 &&
          GA_Pgroup_absolute_id(group, 0) == me % 2);
  const int whole = create(C_LONG, {40});
  long value = 7 + me % 2;
  GA_Pgroup_set_default(group);
  REQUIRE(GA_Nnodes() == size && GA_Nodeid() == me / 2);
  const int part = create(C_LONG, {40});
  GA_Fill(part, &value);
  REQUIRE(GA_Ldot(part, part) == 40 * value * value);
  int first = 20 * (me % 2), last = first + 19;
  NGA_Copy_patch('n', part, &first, &last, whole, &first, &last);
  GA_Destroy(part);
  GA_Pgroup_set_default(GA_Pgroup_get_world());
  GA_Sync();
  REQUIRE(GA_Ldot(whole, whole) == 20 * 49 + (ranks > 1 ? 20 * 64 : 0));
  GA_Destroy(whole);

  value = me;
  GA_Pgroup_brdcst(group, &value, sizeof value, size - 1);
  REQUIRE(value == me % 2 + 2 * (size - 1));
  REQUIRE(GA_Pgroup_destroy(group));
}

void reductions() {
  const auto reduced = [](const char* operation) {
    double value = -(me + 1);
    GA_Dgop(&value, 1, text(operation));
    return value;
  };
  REQUIRE(reduced("+") == -ranks * (ranks + 1) / 2.0 && reduced("max") == -1 && reduced("min") == -ranks);
  REQUIRE(reduced("absmax") == ranks && reduced("absmin") == 1);
  DoubleComplex sum{1, static_cast<double>(me)};
  GA_Zgop(&sum, 1, text("+"));
  REQUIRE(sum.real == ranks && sum.imag == ranks * (ranks - 1) / 2.0);
}

void scans() {
  constexpr int length = 23;
  const int values = create(C_INT, {length}), flags = create(C_INT, {length}),
            results = create(C_INT, {length});
  int first = 0, last = length - 1, one = 1, count = 0;
  std::vector<int> found(length);
  for (const int flagged : {0, 4, 20}) found[flagged] = 1;
  if (me == 0) NGA_Put(flags, &first, &last, found.data(), &one);
  GA_Patch_enum(values, first, last, &one, &one);
  const auto resultAt = [&](int index) {
    NGA_Get(results, &first, &last, found.data(), &one);
    GA_Sync();
    return found[index];
  };
  GA_Scan_add(values, results, flags, first, last, 0);
  REQUIRE(resultAt(3) == 10 && resultAt(19) == 200 && resultAt(22) == 66);
  GA_Scan_copy(values, results, flags, first, last);
  REQUIRE(resultAt(3) == 1 && resultAt(19) == 5 && resultAt(22) == 21);
  GA_Pack(values, results, flags, first, last, &count);
  REQUIRE(count == 3 && resultAt(1) == 5 && resultAt(2) == 21);
  for (const int handle : {values, flags, results}) GA_Destroy(handle);
}

void mirrors() {
  int length = 10, first = 0, last = 9, value = me + 1;
  const int mirror = NGA_Create_config(C_INT, 1, &length, text("mirror"), nullptr, GA_Pgroup_get_mirror()),
            spread = create(C_INT, {length});
  std::vector<int> values(length, value);
  NGA_Put(mirror, &first, &last, values.data(), &length);
  GA_Merge_mirrored(mirror);
  GA_Copy(mirror, spread);
  NGA_Get(spread, &first, &last, values.data(), &length);
  REQUIRE(std::ranges::count(values, ranks * (ranks + 1) / 2) == length);
  GA_Destroy(spread);
  GA_Destroy(mirror);
}

void allocator() {
  Integer lower = 0, upper = 0;
  MA_AccessIndex index = 0;
  double* pointer = nullptr;
  MA_set_error_print(MA_FALSE);
  REQUIRE(MA_push_get(C_DBL, 100, "lower", &lower, &index) &&
          MA_get_pointer(lower, static_cast<void*>(&pointer)));
  REQUIRE(pointer == reinterpret_cast<double*>(MA_get_mbase(C_DBL)) + index);
  REQUIRE(MA_push_stack(C_INT, 10, "upper", &upper) && !MA_pop_stack(lower) && MA_chop_stack(lower));
  REQUIRE(!MA_allocate_heap(C_DBL, 1 << 24, "too large", &upper) && MA_sizeof(C_INT, 3, C_DBL) == 2);
}

}  // namespace
}  // namespace adsm::test

int main(int argc, char** argv) {
  using namespace adsm::test;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
  GA_Initialize();
  REQUIRE(MA_init(C_DBL, 1 << 20, 1 << 20));
  me = GA_Nodeid();
  ranks = GA_Nnodes();
  runSteps(argc, argv,
           {{"accumulates", accumulates},
            {"increments", increments},
            {"locks", locks},
            {"large", largeTransfers},
            {"groups", groups},
            {"reductions", reductions},
            {"scans", scans},
            {"mirrors", mirrors},
            {"allocator", allocator}});
  GA_Terminate();
  MPI_Finalize();
}
