// Making and destroying arrays, and asking about them.
#include <cstring>
#include <numeric>

#include "libadsm/ga/api/calls.hpp"

namespace adsm::ga {
namespace {

using Kind = Distribution::Kind;

Array& unallocated(int handle) {
  Array& array = describedArray(handle);
  if (array.group != nullptr) fail("the array \"%s\" is allocated already", array.name.c_str());
  return array;
}

Distribution& description(int handle) {
  Array& array = unallocated(handle);
  if (array.dimensions() == 0) fail("the array has no dimensions yet: call GA_Set_data first");
  return array.described;
}

template <typename Int>
void setData(int handle, int dimensions, const Int* extents, int type) {
  if (dimensions < 1 || dimensions > mostDimensions)
    fail("an array has from 1 to %d dimensions, not %d", mostDimensions, dimensions);
  unallocated(handle).describe(dimensions, indexOf(extents, dimensions, "dims"), type);
}

template <typename Int>
void setAxes(int handle, long Axis::* field, const Int* values, long least, const char* what) {
  Distribution& described = description(handle);
  for (int axis = 0; axis < described.dimensions; ++axis) {
    const long value = described.axes[axis].*field = required(values, what)[axis];
    if (value < least) fail("%s of dimension %d is %ld, and must be at least %ld", what, axis, value, least);
  }
}

template <typename Int>
void setChunk(int handle, const Int* chunk) {
  Distribution& described = description(handle);
  if (chunk != nullptr) described.chunk = indexOf(chunk, described.dimensions, "chunk");
}

template <typename Int>
void setCuts(int handle, const Int* starts, const Int* blocks) {
  Distribution& described = description(handle);
  for (int index = 0; index < described.dimensions; ++index) {
    Axis& axis = described.axes[index];
    const long count = required(blocks, "the list of block counts")[index];
    if (count < 1 || count > axis.extent)
      fail("dimension %d has %ld blocks, and may have from 1 to %ld", index, count, axis.extent);
    axis.starts.assign(required(starts, "the map"), starts + count);
    starts += count;
  }
}

void setKind(int handle, Kind kind) {
  if (std::exchange(description(handle).kind, kind) != Kind::regular)
    fail("the array has a block-cyclic distribution already");
}

template <typename Int>
void setCyclic(int handle, Kind kind, const Int* block, const Int* grid) {
  setKind(handle, kind);
  setAxes(handle, &Axis::blockSize, block, 1, "the block size");
  if (kind != Kind::roundRobin) setAxes(handle, &Axis::ranks, grid, 1, "the rank grid");
}

template <typename Int>
void setIrregularTiles(int handle, const Int* starts, const Int* blocks, const Int* grid) {
  setKind(handle, Kind::tiled);
  setCuts(handle, starts, blocks);
  setAxes(handle, &Axis::ranks, grid, 1, "the rank grid");
}

void restrictToList(int handle, const int* ranks, int count) {
  if (count < 0) fail("the count of ranks is %d", count);
  unallocated(handle).described.owners.assign(required(ranks, "the list"), ranks + count);
}

void restrictToRange(int handle, int first, int last) {
  if (first > last || first < 0 || last >= world().size())
    fail("the ranks %d to %d are not a range within 0 to %d", first, last, world().size() - 1);
  std::vector<int>& owners = unallocated(handle).described.owners = std::vector<int>(last - first + 1);
  std::iota(owners.begin(), owners.end(), first);
}

// With `blocks`, `layout` is a map of cuts, and otherwise the smallest chunk.
template <typename Int>
int create(int type, int dimensions, const Int* extents, const std::type_identity_t<Int>* ghosts,
           const char* name, const std::type_identity_t<Int>* blocks, const Int* layout,
           int group = Array::unset) {
  Array& array = createArray();
  array.name = name != nullptr ? name : "";
  array.groupHandle = group;
  setData(array.handle, dimensions, extents, type);
  if (ghosts != nullptr) setAxes(array.handle, &Axis::ghosts, ghosts, 0, "the ghost width");
  if (blocks != nullptr) {
    setCuts(array.handle, layout, blocks);
  } else {
    setChunk(array.handle, layout);
  }
  if (array.allocate()) return array.handle;
  destroyArray(array);
  return 0;
}

int duplicate(int handle, const char* name, void* memory = nullptr) {
  const Array* copy = duplicateArray(arrayOf(handle), name != nullptr ? name : "", memory);
  return copy != nullptr ? copy->handle : 0;
}

bool deallocate(int handle) {
  Array& array = arrayOf(handle);
  array.group->sync();
  array.deallocate();
  return true;
}

bool isValid(int handle) {
  const Array* array = findArray(handle);
  return array != nullptr && array->group != nullptr;
}

// Both are hints, for what adsm does anyway: a get of data that the host holds reads it in place.
void setProperty(int handle, const char* property) {
  const std::string_view name = required(property, "the property");
  if (name != "read_only" && name != "read_cache")
    fail("\"%s\" is no property: they are read_only and read_cache", property);
  arrayOf(handle).group->sync();
}

template <typename Int>
void inquire(int handle, int* type, int* dimensions, Int* extents) {
  const Array& array = arrayOf(handle);
  *required(type, "type") = array.typeCode;
  *required(dimensions, "ndim") = array.dimensions();
  store(extents, array.whole().count, array.dimensions(), "dims");
}

// `which` is a rank of a regular array, and otherwise a block.
Box patchOfPart(int handle, int which) {
  const Array& array = arrayOf(handle);
  const Distribution& distribution = array.distribution;
  if (distribution.kind != Kind::regular) {
    const long blocks = distribution.grid().elements();
    if (which < 0 || which >= std::max<long>(blocks, array.group->size()))
      fail("there is no block %d: they are from 0 to %ld", which, blocks - 1);
    return array.blockAt(which).box;
  }
  if (which < 0 || which >= world().size()) array.group->requireRank(which);
  return array.blockAt(distribution.placeOf(array.isMirrored() && which == world().rank ? 0 : which)).box;
}

int partAt(const Array& array, const Index& coordinates) {
  const Distribution& distribution = array.distribution;
  return distribution.kind == Kind::regular ? distribution.block(coordinates).owner
                                            : static_cast<int>(distribution.numberOf(coordinates));
}

// The parts that a patch touches; none if it is not inside the array.
template <typename Int>
std::vector<std::pair<int, Box>> locate(int handle, const Int* lo, const Int* hi) {
  const Array& array = arrayOf(handle);
  const Box patch = boxOf(array, lo, hi);
  std::vector<std::pair<int, Box>> parts;
  if ((patch & array.whole()) != patch || patch.elements() == 0) return parts;
  array.distribution.blocksIn(patch).forEach([&](const Index& coordinates) {
    const Box part = array.distribution.block(coordinates).box & patch;
    if (part.elements() != 0) parts.emplace_back(partAt(array, coordinates), part);
  });
  return parts;
}

template <typename Int>
int locateElement(int handle, const Int* index) {
  const auto parts = locate(handle, index, index);
  return parts.empty() ? -1 : parts.front().first;
}

template <typename Int>
int locateRegion(int handle, const Int* lo, const Int* hi, Int* map, int* owners) {
  const auto parts = locate(handle, lo, hi);
  for (const auto& [owner, box] : parts) {
    *required(owners++, "the list of ranks") = owner;
    store(map, map + box.dimensions, box);
    map += 2 * box.dimensions;
  }
  return static_cast<int>(parts.size());
}

Index fieldOfAxes(const Array& array, long Axis::* field) {
  Index values{};
  for (int axis = 0; axis < array.dimensions(); ++axis) values[axis] = array.distribution.axes[axis].*field;
  return values;
}

void blockInfo(int handle, int* blocks, int* sizes) {
  const Array& array = arrayOf(handle);
  const bool isRegular = array.distribution.kind == Kind::regular;
  store(blocks, isRegular ? Index{} : array.distribution.grid().count, array.dimensions(), "num_blocks");
  store(sizes, fieldOfAxes(array, &Axis::blockSize), array.dimensions(), "block_dims");
}

Index positionOf(const Array& array, int rank) {
  array.group->requireRank(rank);
  return Box{array.dimensions(), {}, fieldOfAxes(array, &Axis::ranks)}.at(rank);
}

// Two calls of Global Arrays give their answer in Fortran's order, and programs rely on that.
void storeReversed(int* to, Index values, const Array& array) {
  std::reverse(values.begin(), values.begin() + array.dimensions());
  store(to, values, array.dimensions(), "the result");
}

bool usesGrid(const Array& array) {
  return array.distribution.kind == Kind::tiled || array.distribution.kind == Kind::scalapack;
}

bool isCyclic(int handle) {
  return arrayOf(handle).distribution.kind != Kind::regular;
}

void checkHandle(int handle, const char* context) {
  if (!isValid(handle))
    fail("%s: %d is not the handle of an allocated array", context != nullptr ? context : "", handle);
}

}  // namespace

// clang-format off
ADSM_GA_SIZED(int, NGA_Create, (int type, int ndim, const Int dims[], const char* name, const Int chunk[]), create(type, ndim, dims, nullptr, name, nullptr, chunk))
ADSM_GA_SIZED(int, NGA_Create_config, (int type, int ndim, const Int dims[], const char* name, const Int chunk[], int group), create(type, ndim, dims, nullptr, name, nullptr, chunk, group))
ADSM_GA_SIZED(int, NGA_Create_irreg, (int type, int ndim, const Int dims[], const char* name, const Int blocks[], const Int map[]), create(type, ndim, dims, nullptr, name, required(blocks, "block"), map))
ADSM_GA_SIZED(int, NGA_Create_irreg_config, (int type, int ndim, const Int dims[], const char* name, const Int blocks[], const Int map[], int group), create(type, ndim, dims, nullptr, name, required(blocks, "block"), map, group))
ADSM_GA_SIZED(int, NGA_Create_ghosts, (int type, int ndim, const Int dims[], const Int width[], const char* name, const Int chunk[]), create(type, ndim, dims, width, name, nullptr, chunk))
ADSM_GA_SIZED(int, NGA_Create_ghosts_config, (int type, int ndim, const Int dims[], const Int width[], const char* name, const Int chunk[], int group), create(type, ndim, dims, width, name, nullptr, chunk, group))
ADSM_GA_SIZED(int, NGA_Create_ghosts_irreg, (int type, int ndim, const Int dims[], const Int width[], const char* name, const Int blocks[], const Int map[]), create(type, ndim, dims, width, name, required(blocks, "block"), map))
ADSM_GA_SIZED(int, NGA_Create_ghosts_irreg_config, (int type, int ndim, const Int dims[], const Int width[], const char* name, const Int blocks[], const Int map[], int group), create(type, ndim, dims, width, name, required(blocks, "block"), map, group))
ADSM_GA_BOTH(int, Duplicate, (int g, const char* name), duplicate(g, name))
ADSM_GA_CALL(int, GA_Assemble_duplicate, (int g, const char* name, void* memory), duplicate(g, name, required(memory, "the memory")))
ADSM_GA_BOTH(void, Destroy, (int g), destroyArray(describedArray(g)))

ADSM_GA_BOTH(int, Create_handle, (void), createArray().handle)
ADSM_GA_BOTH_SIZED(void, Set_data, (int g, int ndim, const Int dims[], int type), setData(g, ndim, dims, type))
ADSM_GA_BOTH(void, Set_array_name, (int g, const char* name), describedArray(g).name = required(name, "the name"))
ADSM_GA_BOTH(void, Set_pgroup, (int g, int group), unallocated(g).groupHandle = groupOf(group).handle)
ADSM_GA_BOTH_SIZED(void, Set_chunk, (int g, const Int chunk[]), setChunk(g, chunk))
ADSM_GA_BOTH_SIZED(void, Set_ghosts, (int g, const Int width[]), setAxes(g, &Axis::ghosts, width, 0, "the ghost width"))
ADSM_GA_BOTH(void, Set_ghost_corner_flag, (int g, int flag), describedArray(g).updatesCorners = flag != 0)
ADSM_GA_BOTH_SIZED(void, Set_irreg_distr, (int g, const Int map[], const Int blocks[]), setCuts(g, map, blocks))
ADSM_GA_BOTH(void, Set_irreg_flag, (int g, int), describedArray(g))
ADSM_GA_BOTH_SIZED(void, Set_block_cyclic, (int g, const Int block[]), setCyclic<Int>(g, Kind::roundRobin, block, nullptr))
ADSM_GA_BOTH_SIZED(void, Set_block_cyclic_proc_grid, (int g, const Int block[], const Int grid[]), setCyclic(g, Kind::scalapack, block, grid))
ADSM_GA_BOTH_SIZED(void, Set_tiled_proc_grid, (int g, const Int block[], const Int grid[]), setCyclic(g, Kind::tiled, block, grid))
ADSM_GA_BOTH_SIZED(void, Set_tiled_irreg_proc_grid, (int g, const Int map[], const Int blocks[], const Int grid[]), setIrregularTiles(g, map, blocks, grid))
ADSM_GA_BOTH(void, Set_restricted, (int g, const int ranks[], int count), restrictToList(g, ranks, count))
ADSM_GA_BOTH(void, Set_restricted_range, (int g, int first, int last), restrictToRange(g, first, last))
ADSM_GA_BOTH(void, Set_memory_dev, (int g, const char*), describedArray(g))
ADSM_GA_BOTH(int, Allocate, (int g), unallocated(g).allocate())
ADSM_GA_BOTH(int, Deallocate, (int g), deallocate(g))
ADSM_GA_BOTH(void, Set_property, (int g, const char* property), setProperty(g, property))
ADSM_GA_BOTH(void, Unset_property, (int g), arrayOf(g).group->sync())

ADSM_GA_BOTH(int, Valid_handle, (int g), isValid(g))
ADSM_GA_BOTH(int, Verify_handle, (int g), isValid(g))
ADSM_GA_CALL(void, GA_Check_handle, (int g, const char* context), checkHandle(g, context))
ADSM_GA_SIZED(void, NGA_Inquire, (int g, int* type, int* ndim, Int dims[]), inquire(g, type, ndim, dims))
ADSM_GA_BOTH(char*, Inquire_name, (int g), describedArray(g).name.data())
ADSM_GA_BOTH(void, Get_array_name, (int g, char* name), std::snprintf(required(name, "name"), MA_NAMESIZE, "%s", describedArray(g).name.c_str()))
ADSM_GA_BOTH(int, Ndim, (int g), describedArray(g).dimensions())
ADSM_GA_BOTH(int, Get_dimension, (int g), describedArray(g).dimensions())
ADSM_GA_BOTH(int, Get_pgroup, (int g), describedArray(g).groupHandle)
ADSM_GA_BOTH(int, Has_ghosts, (int g), describedArray(g).described.hasGhosts())
ADSM_GA_BOTH(int, Is_mirrored, (int g), arrayOf(g).isMirrored())
ADSM_GA_BOTH(int, Compare_distr, (int a, int b), arrayOf(a).distribution.isLike(arrayOf(b).distribution) ? 0 : 1)
ADSM_GA_SIZED(void, NGA_Distribution, (int g, int rank, Int lo[], Int hi[]), store(lo, hi, patchOfPart(g, rank)))
ADSM_GA_SIZED(int, NGA_Locate, (int g, const Int index[]), locateElement(g, index))
ADSM_GA_SIZED(int, NGA_Locate_region, (int g, const Int lo[], const Int hi[], Int map[], int ranks[]), locateRegion(g, lo, hi, map, ranks))
ADSM_GA_SIZED(int, NGA_Locate_nnodes, (int g, const Int lo[], const Int hi[]), locate(g, lo, hi).size())
ADSM_GA_CALL(int, NGA_Locate_num_blocks, (int g, const int lo[], const int hi[]), (patchOf(g, lo, hi), isCyclic(g) ? std::ssize(locate(g, lo, hi)) : -1))
ADSM_GA_BOTH(int, Total_blocks, (int g), isCyclic(g) ? arrayOf(g).distribution.grid().elements() : -1)
ADSM_GA_BOTH(void, Nblock, (int g, int blocks[]), store(blocks, arrayOf(g).distribution.grid().count, arrayOf(g).dimensions(), "nblock"))
ADSM_GA_BOTH(void, Get_block_info, (int g, int blocks[], int block[]), blockInfo(g, blocks, block))
ADSM_GA_BOTH(int, Uses_proc_grid, (int g), usesGrid(arrayOf(g)))
ADSM_GA_BOTH(void, Get_proc_index, (int g, int rank, int index[]), store(index, positionOf(arrayOf(g), rank), arrayOf(g).dimensions(), "subscript"))
ADSM_GA_BOTH(void, Get_proc_grid, (int g, int grid[]), storeReversed(grid, fieldOfAxes(arrayOf(g), &Axis::ranks), arrayOf(g)))
ADSM_GA_CALL(void, NGA_Proc_topology, (int g, int rank, int index[]), storeReversed(index, positionOf(arrayOf(g), rank), arrayOf(g)))
// clang-format on

}  // namespace adsm::ga
