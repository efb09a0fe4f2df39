#include "libadsm/ga/array.hpp"

#include <macdecls.h>

#include "libadsm/ga/world.hpp"

namespace adsm::ga {
namespace {

struct Announcement {
  adsmMemoryHandle handle;
  int slot;
  bool succeeded;
};

void* adopt(void* memory, long bytes) {
  adsmMemoryUse use{.size = sizeof use};
  if (adsmGetMemoryUse(&use, memory) != adsmSuccess || use.base != memory)
    fail("%p is not from GA_Getmem", memory);
  if (static_cast<long>(use.allocated.bytes) < bytes)
    fail("the memory has %lu bytes, and this rank needs %ld", use.allocated.bytes, bytes);
  if (bytes != 0) return memory;
  check(adsmFree(memory));
  return nullptr;
}

[[noreturn]] void refuseHandle(int handle) {
  const std::vector<std::unique_ptr<Array>>& arrays = world().arrays;
  const auto exists = [](const std::unique_ptr<Array>& array) { return array != nullptr; };
  const auto first = std::ranges::find_if(arrays, exists);
  if (first == arrays.end()) fail("%d is not the handle of an array: there are no arrays", handle);
  fail(
      "%d is not the handle of an array: it was destroyed or never made, and the handles in use are from %d "
      "to %d",
      handle, (*first)->handle, (*std::find_if(arrays.rbegin(), arrays.rend(), exists))->handle);
}

}  // namespace

ElementType elementTypeOf(int typeCode) {
  switch (typeCode) {
    case MT_C_INT: return {Type::int32, sizeof(int)};
    case MT_C_LONGINT:
    case MT_C_LONGLONG:
    case MT_F_INT: return {Type::int64, sizeof(long)};
    case MT_C_FLOAT:
    case MT_F_REAL: return {Type::float32, sizeof(float)};
    case MT_C_DBL:
    case MT_F_DBL: return {Type::float64, sizeof(double)};
    case MT_C_SCPL:
    case MT_F_SCPL: return {Type::complex64, sizeof(Complex<float>)};
    case MT_C_DCPL:
    case MT_F_DCPL: return {Type::complex128, sizeof(Complex<double>)};
    case MT_C_CHAR:
    case MT_F_BYTE: return {Type::opaque, 1};
    default: break;
  }
  const auto registered = world().registeredTypes.find(typeCode);
  if (registered == world().registeredTypes.end()) {
    fail("%d is not a type: the types are C_INT, C_LONG, C_LONGLONG, C_FLOAT, C_DBL, C_SCPL and C_DCPL",
         typeCode);
  }
  return {Type::opaque, registered->second};
}

bool Array::isMirrored() const {
  return groupHandle == Group::mirror && world().size() > 1;
}

void Array::describe(int dimensions, const Index& extents, int code) {
  described.dimensions = dimensions;
  for (int axis = 0; axis < dimensions; ++axis) {
    if (extents[axis] < 1)
      fail("dimension %d has %ld elements, and must have at least 1", axis, extents[axis]);
    described.axes[axis].extent = extents[axis];
  }
  const ElementType element = elementTypeOf(code);
  type = element.type;
  elementBytes = element.bytes;
  // Fortran's types are known by the C types that they are.
  const std::array cCodes{MT_C_INT, MT_C_LONGINT, MT_C_FLOAT, MT_C_DBL, MT_C_SCPL, MT_C_DCPL};
  typeCode = type == Type::opaque || code == MT_C_LONGLONG ? code : cCodes[static_cast<int>(type)];
}

bool Array::allocate(void* given) {
  if (dimensions() == 0) fail("the array has no dimensions yet: call GA_Set_data first");
  World& state = world();
  if (groupHandle == unset) groupHandle = state.defaultGroup;
  const Group& members = ownGroup(groupHandle);
  state.syncsFirst = state.syncsLast = true;
  distribution = described;
  distribution.complete(members.size(), elementBytes);

  const long bytes = distribution.bytesOf(members.rank);
  const int slot = handle - firstHandle;
  void* memory = given != nullptr ? adopt(given, bytes) : nullptr;
  const adsmError_t error = memory != nullptr                               ? adsmSuccess
                            : bytes > state.memoryLimit - state.memoryInUse ? adsmErrorOutOfMemory
                                                                            : adsmAlloc(&memory, bytes);
  if (error != adsmErrorOutOfMemory) check(error);
  if (memory != nullptr)
    segment = std::make_unique<Segment>(static_cast<std::byte*>(memory), bytes, state.node.own().gates[slot]);
  if (segment && given != nullptr) segment->expose();
  state.segmentAt[slot] = segment.get();

  members.sync();
  const auto all = members.gatherFromAll(
      Announcement{segment ? segment->handle() : adsmMemoryHandle{}, slot, error == adsmSuccess});
  if (!std::ranges::all_of(all, &Announcement::succeeded)) {
    segment.reset();
    return false;
  }
  peers = std::vector<Peer>(all.size());
  for (int rank = 0; rank < members.size(); ++rank) {
    Peer& peer = peers[rank];
    peer.rank = members.members[rank];
    peer.slot = all[rank].slot;
    peer.handle = all[rank].handle;
    if (Lobby* lobby = state.node.lobbyOf(peer.rank)) peer.gate = &lobby->gates[peer.slot];
  }
  if (segment) {
    peers[members.rank].view = segment->view();
    state.liveSegments.push_back(segment.get());
  }
  state.peakMemory = std::max(state.peakMemory, state.memoryInUse += bytes);
  group = &members;
  return true;
}

void Array::deallocate() {
  if (group == nullptr) return;
  for (int rank = 0; rank < group->size(); ++rank) {
    if (rank != group->rank && peers[rank].view != nullptr)
      check(adsmImportClose(peers[rank].view, &peers[rank].handle));
  }
  peers.clear();
  std::erase(world().liveSegments, segment.get());
  world().memoryInUse -= segment ? segment->bytes() : 0;
  segment.reset();
  group = nullptr;
}

std::byte* Array::map(Peer& peer) {
  if (peer.gate == nullptr || peer.isUnmappable || !peer.gate->allows(adsmAccessRead)) return nullptr;
  void* view = nullptr;
  peer.isUnmappable = adsmImport(&view, &peer.handle) != adsmSuccess;
  std::byte* earlier = nullptr;
  if (view != nullptr && !peer.view.compare_exchange_strong(earlier, static_cast<std::byte*>(view)))
    check(adsmImportClose(view, &peer.handle));
  return peer.view;
}

void Array::refuse(const Box& patch) const {
  fail("%s is not a patch of the array \"%s\", whose bounds are %s", patch.text().c_str(), name.c_str(),
       whole().text().c_str());
}

Block Array::blockAt(int place) const {
  const Box grid = distribution.grid();
  if (place >= 0 && place < grid.elements()) return distribution.block(grid.at(place));
  Block none{.box = {dimensions()}};
  none.box.first.fill(-1);
  return none;
}

Block Array::ownBlock() const {
  if (distribution.kind != Distribution::Kind::regular)
    fail("the array \"%s\" is block-cyclic, so a rank has no one patch", name.c_str());
  return blockAt(distribution.placeOf(group->rank));
}

Array& createArray() {
  std::vector<std::unique_ptr<Array>>& arrays = world().arrays;
  for (int slot = 0; slot < mostArrays; ++slot) {
    if (arrays[slot] || slot + Array::firstHandle == 0) continue;  // 0 means failure
    arrays[slot] = std::make_unique<Array>();
    arrays[slot]->handle = slot + Array::firstHandle;
    return *arrays[slot];
  }
  fail("there are %d arrays already", mostArrays - 1);
}

Array* findArray(int handle) {
  const long slot = long{handle} - Array::firstHandle;
  return slot >= 0 && slot < mostArrays ? world().arrays[slot].get() : nullptr;
}

Array& describedArray(int handle) {
  Array* array = findArray(handle);
  if (array == nullptr) refuseHandle(handle);
  return *array;
}

Array& arrayOf(int handle) {
  Array& array = describedArray(handle);
  if (array.group == nullptr)
    fail("the array with handle %d is not allocated: call GA_Allocate first", handle);
  return array;
}

void destroyArray(Array& array) {
  // Whatever the mask says: another rank may still be inside the memory.
  if (array.group != nullptr) array.group->sync();
  world().syncsFirst = world().syncsLast = true;
  array.deallocate();
  world().arrays[array.handle - Array::firstHandle].reset();
}

Array* duplicateArray(const Array& model, const char* name, void* given) {
  Array& array = createArray();
  array.name = name;
  array.typeCode = model.typeCode;
  array.type = model.type;
  array.elementBytes = model.elementBytes;
  array.groupHandle = model.groupHandle;
  array.updatesCorners = model.updatesCorners;
  array.described = model.described;
  if (array.allocate(given)) return &array;
  destroyArray(array);
  return nullptr;
}

TemporaryArray temporaryLike(const Array& model) {
  TemporaryArray array(duplicateArray(model, "temporary"));
  if (!array) fail("out of memory for a temporary copy of the array \"%s\"", model.name.c_str());
  return array;
}

}  // namespace adsm::ga
