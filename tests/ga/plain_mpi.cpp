// A program with no Global Arrays passes shared memory to MPI. Every buffer starts on a GPU, and is large
// enough for the transport to use it in place.
#include <adsm/adsm.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "tests/ga/support.hpp"

namespace adsm::test {
namespace {

constexpr int count = 40000;
int me = 0, ranks = 0, next = 0, previous = 0;
MPI_Comm all = MPI_COMM_WORLD;

// Blocks of `count` ints. A block holds 100 * seed + its number, plus each element's place in it.
class Buffer {
 public:
  explicit Buffer(int seed, int blocks = 1) : length_(blocks * count) {
    REQUIRE(adsmAlloc(reinterpret_cast<void**>(&data), length_ * sizeof(int)) == adsmSuccess);
    for (int block = 0; block < blocks; ++block)
      std::iota(data + block * count, data + (block + 1) * count, 100 * seed + block);
    toDevices();
  }
  // No scope may be left to end.
  ~Buffer() {
    for (int first = 0; first < length_; first += count)
      REQUIRE(adsmHostAccessEnd(data + first) != adsmSuccess);
    adsmFree(data);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void toDevices() const { sendToDevices(data, length_ * sizeof(int)); }
  bool holds(int block, int first, int step = 1) const {
    toDevices();
    for (int index = 0; index < count; ++index) {
      if (data[block * count + index] != first + index * step) return false;
    }
    return true;
  }

  int* data = nullptr;

 private:
  int length_;
};

void blocking() {
  const Buffer sent(me), received(-1), replaced(me), probed(-1);
  MPI_Sendrecv(sent.data, count, MPI_INT, next, 0, received.data, count, MPI_INT, previous, 0, all,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(replaced.data, count, MPI_INT, next, 0, previous, 0, all, MPI_STATUS_IGNORE);
  REQUIRE(received.holds(0, 100 * previous) && replaced.holds(0, 100 * previous));
  sent.toDevices();
  MPI_Message message = MPI_MESSAGE_NULL;
  if (me == 0) MPI_Ssend(sent.data, count, MPI_INT, next, 0, all);
  MPI_Mprobe(previous, 0, all, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(probed.data, count, MPI_INT, &message, MPI_STATUS_IGNORE);
  if (me != 0) MPI_Send(probed.data, count, MPI_INT, next, 0, all);
  REQUIRE(probed.holds(0, 0));
}

void complete(std::array<MPI_Request, 2>& requests, int way) {
  MPI_Request* both = requests.data();
  std::array<int, 2> indices{};
  for (int done = 0, flag = 0; done < 2;) {
    if (way == 0) done += MPI_Wait(both + done, MPI_STATUS_IGNORE) + 1;
    if (way == 1 && MPI_Test(both + done, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS) done += flag;
    if (way == 2) done += MPI_Waitall(2, both, MPI_STATUSES_IGNORE) + 2;
    if (way == 3 && MPI_Testall(2, both, &flag, MPI_STATUSES_IGNORE) == MPI_SUCCESS) done += 2 * flag;
    if (way == 4) done += MPI_Waitany(2, both, indices.data(), MPI_STATUS_IGNORE) + 1;
    if (way == 5 && MPI_Testany(2, both, indices.data(), &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS)
      done += flag;
    if (way == 6 && MPI_Waitsome(2, both, &flag, indices.data(), MPI_STATUSES_IGNORE) == MPI_SUCCESS)
      done += flag;
    if (way == 7 && MPI_Testsome(2, both, &flag, indices.data(), MPI_STATUSES_IGNORE) == MPI_SUCCESS)
      done += flag;
  }
}

// A kernel uses the rest of the receive's allocation meanwhile.
void nonBlocking() {
  for (int way = 0; way < 8; ++way) {
    const Buffer sent(me), received(-1, 2);
    std::array<MPI_Request, 2> requests{};
    MPI_Irecv(received.data, count, MPI_INT, previous, 0, all, &requests[0]);
    sendToDevices(received.data + count, count * sizeof(int));
    MPI_Isend(sent.data, count, MPI_INT, next, 0, all, &requests[1]);
    complete(requests, way);
    REQUIRE(received.holds(0, 100 * previous) && received.holds(1, -99));
  }
}

void persistent() {
  const Buffer sent(me), received(-1);
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(received.data, count, MPI_INT, previous, 0, all, &requests[0]);
  MPI_Send_init(sent.data, count, MPI_INT, next, 0, all, &requests[1]);
  for (int way = 0; way < 8; ++way) {
    std::iota(sent.data, sent.data + count, way + me);
    sent.toDevices();
    MPI_Startall(2, requests.data());
    complete(requests, way);
    REQUIRE(received.holds(0, way + previous));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void freedAndCancelled() {
  const Buffer sent(me), received(-1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(sent.data, count, MPI_INT, next, 0, all, &request);
  MPI_Request_free(&request);
  sent.toDevices();
  MPI_Barrier(all);
  MPI_Recv(received.data, count, MPI_INT, previous, 0, all, MPI_STATUS_IGNORE);
  REQUIRE(received.holds(0, 100 * previous));
  MPI_Barrier(all);
  MPI_Irecv(received.data, count, MPI_INT, previous, 1, all, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void datatypes() {
  const Buffer first(me), second(me + 10, 3), received(-1, 4);
  // Two allocations, by their addresses, into every other block, backwards.
  std::array<MPI_Aint, 2> addresses{};
  MPI_Get_address(first.data, &addresses[0]);
  MPI_Get_address(second.data + count, &addresses[1]);
  MPI_Datatype apart = MPI_DATATYPE_NULL, backwards = MPI_DATATYPE_NULL, column = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, count, addresses.data(), MPI_INT, &apart);
  MPI_Type_vector(2, count, -2 * count, MPI_INT, &backwards);
  MPI_Type_vector(count, 1, 3, MPI_INT, &column);
  for (MPI_Datatype* type : {&apart, &backwards, &column}) MPI_Type_commit(type);
  MPI_Sendrecv(MPI_BOTTOM, 1, apart, next, 0, received.data + 3 * count, 1, backwards, previous, 0, all,
               MPI_STATUS_IGNORE);
  adsmMemoryUse use{sizeof use};
  REQUIRE(adsmGetMemoryUse(&use, received.data) == adsmSuccess && use.host.bytes < 2.1 * count * sizeof(int));
  REQUIRE(received.holds(3, 100 * previous) && received.holds(1, 100 * (previous + 10) + 1) &&
          received.holds(2, -98));

  std::iota(second.data, second.data + 3 * count, 0);
  second.toDevices();
  MPI_Sendrecv(second.data, 1, column, next, 0, received.data, count, MPI_INT, previous, 0, all,
               MPI_STATUS_IGNORE);
  REQUIRE(received.holds(0, 0, 3));
  for (MPI_Datatype* type : {&apart, &backwards, &column}) MPI_Type_free(type);
}

void collectives() {
  const int root = ranks - 1, sum = 50 * ranks * (ranks - 1);
  const Buffer sent(me, ranks), received(-1, ranks), inPlace(me);
  std::vector<int> counts(ranks, count), reversed(ranks);
  for (int rank = 0; rank < ranks; ++rank) reversed[rank] = (root - rank) * count;
  const auto gives = [&](int, bool applies, int block, int first, int step = 1) {
    sent.toDevices();
    return received.holds(block, first, step) || !applies;
  };
  REQUIRE(gives(MPI_Gatherv(sent.data, count, MPI_INT, received.data, counts.data(), reversed.data(), MPI_INT,
                            root, all),
                me == root, 0, 100 * root));
  REQUIRE(gives(MPI_Scatter(sent.data, count, MPI_INT, received.data, count, MPI_INT, root, all), true, 0,
                100 * root + me));
  REQUIRE(gives(MPI_Allgather(sent.data, count, MPI_INT, received.data, count, MPI_INT, all), true, root,
                100 * root));
  REQUIRE(gives(MPI_Alltoallv(sent.data, counts.data(), reversed.data(), MPI_INT, received.data,
                              counts.data(), reversed.data(), MPI_INT, all),
                true, root, root - me));
  REQUIRE(gives(MPI_Reduce(sent.data, received.data, count, MPI_INT, MPI_SUM, root, all), me == root, 0, sum,
                ranks));
  REQUIRE(gives(MPI_Reduce_scatter(sent.data, received.data, counts.data(), MPI_INT, MPI_SUM, all), true, 0,
                sum + ranks * me, ranks));
  REQUIRE(gives(MPI_Scan(sent.data, received.data, count, MPI_INT, MPI_MAX, all), true, 0, 100 * me));
  REQUIRE(gives(MPI_Bcast(me == root ? sent.data : received.data, count, MPI_INT, root, all), me != root, 0,
                100 * root));
  MPI_Allreduce(MPI_IN_PLACE, inPlace.data, count, MPI_INT, MPI_SUM, all);
  REQUIRE(inPlace.holds(0, sum, ranks));

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoall(sent.data, count, MPI_INT, received.data, count, MPI_INT, all, &request);
  REQUIRE(gives(MPI_Wait(&request, MPI_STATUS_IGNORE), true, root, 100 * root + me));
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(all, 1, &previous, counts.data(), 1, &next, counts.data(), MPI_INFO_NULL, 0,
                                 &ring);
  REQUIRE(gives(MPI_Neighbor_alltoall(sent.data, count, MPI_INT, received.data, count, MPI_INT, ring), true,
                0, 100 * previous));
  MPI_Comm_free(&ring);
}

void overrun() {
  const Buffer buffer(me);
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  REQUIRE(MPI_Send(buffer.data, count + 1, MPI_INT, next, 0, all) == MPI_ERR_BUFFER);
}

}  // namespace
}  // namespace adsm::test

int main(int argc, char** argv) {
  using namespace adsm::test;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(all, &me);
  MPI_Comm_size(all, &ranks);
  next = (me + 1) % ranks;
  previous = (me + ranks - 1) % ranks;
  runSteps(argc, argv,
           {{"blocking", blocking},
            {"non-blocking", nonBlocking},
            {"persistent", persistent},
            {"freed", freedAndCancelled},
            {"datatypes", datatypes},
            {"collectives", collectives},
            {"overrun", overrun}});
  MPI_Finalize();
}
