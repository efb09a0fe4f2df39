#include "libadsm/ga/group.hpp"

#include <climits>
#include <string_view>

#include "libadsm/ga/mpi/held.hpp"
#include "libadsm/ga/transfer.hpp"
#include "libadsm/ga/world.hpp"

namespace adsm::ga {
namespace {

// Blocking collectives are the quicker, and may be used if another thread serves meanwhile.
template <typename Blocking, typename NonBlocking, typename... Arguments>
void together(Blocking blocking, NonBlocking nonBlocking, Arguments... arguments) {
  Post& post = world().post;
  post.fence();
  if (world().node.isWholeWorld() && post.everyRankHasAServer())
    return static_cast<void>(blocking(arguments...));
  MPI_Request request = MPI_REQUEST_NULL;
  nonBlocking(arguments..., &request);
  post.wait(request, Post::Awaited::collective);
}

MPI_Datatype datatypeOf(Type type) {
  const std::array datatypes{
      MPI_INT, MPI_LONG, MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
  if (type == Type::opaque) fail("there is no arithmetic on a registered type");
  return datatypes[static_cast<int>(type)];
}

MPI_Op operationOf(std::string_view name, Type type) {
  const bool isWhole = type == Type::int32 || type == Type::int64;
  const bool isOrdered = type != Type::complex64 && type != Type::complex128;
  if (name.starts_with('+')) return MPI_SUM;
  if (name.starts_with('*')) return MPI_PROD;
  if (name.starts_with("abs")) name.remove_prefix(3);
  if (isOrdered && name.starts_with("max")) return MPI_MAX;
  if (isOrdered && name.starts_with("min")) return MPI_MIN;
  if (isWhole && (name == "&&" || name == "land")) return MPI_LAND;
  if (isWhole && (name == "||" || name == "lor")) return MPI_LOR;
  if (isWhole && (name == "&" || name == "band")) return MPI_BAND;
  if (isWhole && (name == "|" || name == "or" || name == "bor")) return MPI_BOR;
  return MPI_OP_NULL;
}

}  // namespace

void Group::requireRank(long member) const {
  if (member < 0 || member >= size())
    fail("there is no rank %ld: the group's ranks are from 0 to %d", member, size() - 1);
}

void Group::sync() const {
  finishAllTransfers();
  Post& post = world().post;
  post.fence();
  for (Segment* segment : world().liveSegments) segment->lend();
  if (size() == 1) return;
  // The program's own messages may need MPI to be called meanwhile.
  if (world().node.isWholeWorld() && post.everyRankHasAServer())
    return world().node.barrier(members, [&] { post.progress(); });
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Ibarrier(communicator, &request);
  post.wait(request, Post::Awaited::collective);
}

void Group::broadcast(void* buffer, int bytes, int root) const {
  requireRank(root);
  if (bytes < 0) fail("the length is %d", bytes);
  mpi::Held held;
  check(held.add(buffer, 0, bytes, MPI_BYTE, rank == root ? adsmAccessRead : adsmAccessWrite).open());
  together(PMPI_Bcast, PMPI_Ibcast, buffer, bytes, MPI_BYTE, root, communicator);
}

void Group::reduce(Type type, void* values, long count, const char* operation) const {
  const std::string_view name = required(operation, "the operation");
  MPI_Datatype datatype = datatypeOf(type);
  MPI_Op reduction = operationOf(name, type);
  if (reduction == MPI_OP_NULL) {
    fail(
        "\"%s\" is no operation on this type. All types have + and *; real ones max, min, absmax and absmin; "
        "whole ones &&, ||, & and |",
        operation);
  }
  if (count < 0 || count > INT_MAX) fail("the count is %ld, and must be from 0 to %d", count, INT_MAX);
  mpi::Held held;
  check(held.writes(values, count, datatype).open());
  withType(type, [&]<typename Value>(Value) {
    for (Value& value : std::span(static_cast<Value*>(values), name.starts_with("abs") ? count : 0))
      value = fromReal<Value>(magnitude(value));
  });
  together(PMPI_Allreduce, PMPI_Iallreduce, MPI_IN_PLACE, values, static_cast<int>(count), datatype,
           reduction, communicator);
}

void Group::gatherFromAll(const void* own, int bytes, void* all) const {
  together(PMPI_Allgather, PMPI_Iallgather, own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, communicator);
}

Group& groupOf(int handle) {
  const auto found = world().groups.find(handle);
  if (found == world().groups.end()) {
    fail("%d is not the handle of a process group: those that exist are from -1 to %d", handle,
         world().groups.rbegin()->first);
  }
  return found->second;
}

Group& ownGroup(int handle) {
  Group& group = groupOf(handle);
  if (group.rank < 0) fail("this rank is not a member of process group %d", handle);
  return group;
}

Group& defaultGroup() {
  return groupOf(world().defaultGroup);
}

int createGroup(const Group& parent, std::vector<int> ranks) {
  std::ranges::sort(ranks);
  if (const auto twice = std::ranges::adjacent_find(ranks); twice != ranks.end())
    fail("rank %d is listed twice", *twice);
  Group group{.handle = Group::mirror};
  while (world().groups.contains(group.handle)) ++group.handle;
  for (const int rank : ranks) {
    parent.requireRank(rank);
    if (rank == parent.rank) group.rank = group.size();
    group.members.push_back(parent.members[rank]);
  }
  if (group.rank >= 0) {
    MPI_Group all = MPI_GROUP_NULL, chosen = MPI_GROUP_NULL;
    world().post.fence();
    PMPI_Comm_group(parent.communicator, &all);
    PMPI_Group_incl(all, group.size(), ranks.data(), &chosen);
    PMPI_Comm_create_group(parent.communicator, chosen, 0, &group.communicator);
    PMPI_Comm_dup(group.communicator, &group.programs);
    PMPI_Group_free(&chosen);
    PMPI_Group_free(&all);
  }
  return world().groups.emplace(group.handle, group).first->first;
}

int splitGroup(const Group& parent, int colour) {
  if (colour < 0) fail("the colour is %d, and must not be negative", colour);
  const std::vector<int> colours = parent.gatherFromAll(colour);
  std::vector<int> ranks;
  for (int rank = 0; rank < parent.size(); ++rank) {
    if (colours[rank] == colour) ranks.push_back(rank);
  }
  return createGroup(parent, std::move(ranks));
}

bool destroyGroup(int handle) {
  if (handle <= Group::mirror || !world().groups.contains(handle)) return false;
  Group& group = groupOf(handle);
  for (const std::unique_ptr<Array>& array : world().arrays) {
    if (array && array->group == &group)
      fail("process group %d still has the array \"%s\"", handle, array->name.c_str());
  }
  if (world().defaultGroup == handle) world().defaultGroup = Group::everyone;
  if (group.rank >= 0) {
    PMPI_Comm_free(&group.communicator);
    PMPI_Comm_free(&group.programs);
  }
  return world().groups.erase(handle) != 0;
}

Collective::Collective(const Group& group)
    : group_(group), syncsLast_(std::exchange(world().syncsLast, true)) {
  if (std::exchange(world().syncsFirst, true)) group.sync();
}

Collective::~Collective() {
  if (syncsLast_) group_.sync();
}

}  // namespace adsm::ga
