// One-sided calls, direct access and ghost cells.
#include "libadsm/ga/api/calls.hpp"
#include "libadsm/ga/operations.hpp"

namespace adsm::ga {
namespace {

Action actionOf(const Array& array, Verb verb, const void* alpha) {
  return verb == Verb::accumulate ? Action{verb, array.type, Scalar::at(alpha, array.type)} : Action{verb};
}

// A leading dimension matters only if the patch has several elements further out.
template <typename Int>
Buffer bufferOf(const Box& patch, const void* data, const Int* leading, long elementBytes) {
  Buffer buffer;
  buffer.data = static_cast<std::byte*>(const_cast<void*>(required(data, "the buffer")));
  int outermost = 0;
  while (outermost + 1 < patch.dimensions && patch.count[outermost] == 1) buffer.strides[outermost++] = 0;
  buffer.strides[patch.dimensions - 1] = elementBytes;
  for (int axis = patch.dimensions - 1; axis > outermost; --axis) {
    const long extent = required(leading, "ld")[axis - 1];
    // Global Arrays lets rows overlap, and its own tests do that.
    if (extent < 1) {
      fail("ld[%d] is %ld, and the patch %s needs %ld", axis - 1, extent, patch.text().c_str(),
           patch.count[axis]);
    }
    buffer.strides[axis - 1] = buffer.strides[axis] * extent;
  }
  return buffer;
}

// As NGA_Distribution describes the patch of a rank that holds nothing.
bool isNoPatch(const Box& patch) {
  return patch.first[0] == -1 && patch.count[0] == 0;
}

// With no handle, the call is a blocking one.
void conclude(Pending& pending, ga_nbhdl_t* handle) {
  if (handle == nullptr) return finish(pending);
  *handle = keep(std::move(pending));
}

template <typename Int>
void move(int g, Verb verb, const Int* lo, const Int* hi, const void* data, const Int* leading,
          const void* alpha = nullptr, ga_nbhdl_t* handle = nullptr) {
  Array& array = arrayOf(g);
  const Box patch = boxOf(array, lo, hi);
  Pending pending;
  if (!isNoPatch(patch)) {
    array.require(patch);
    startTransfer(array, actionOf(array, verb, alpha), patch,
                  bufferOf(patch, data, leading, array.elementBytes), pending);
  }
  conclude(pending, handle);
}

template <typename Int>
void moveStrided(int g, Verb verb, const Int* lo, const Int* hi, const Int* skips, const void* data,
                 const Int* leading, const void* alpha = nullptr) {
  const Section section = patchOf(g, lo, hi);
  Array& array = *section.array;
  const Index skip = indexOf(skips, array.dimensions(), "skip");
  Box taken = section.box;
  for (int axis = 0; axis < array.dimensions(); ++axis) {
    if (skip[axis] < 1) fail("skip[%d] is %ld, and must be at least 1", axis, skip[axis]);
    taken.count[axis] = divideUp(taken.count[axis], skip[axis]);
  }
  Pending pending;
  startStridedTransfer(array, actionOf(array, verb, alpha), section.box, skip,
                       bufferOf(taken, data, leading, array.elementBytes), pending);
  finish(pending);
}

template <typename Int>
void movePeriodic(int g, Verb verb, const Int* lo, const Int* hi, const void* data, const Int* leading,
                  const void* alpha = nullptr) {
  Array& array = arrayOf(g);
  const Box patch = boxOf(array, lo, hi);
  for (int axis = 0; axis < patch.dimensions; ++axis) {
    if (patch.count[axis] < 1) array.refuse(patch);
  }
  const Buffer buffer = bufferOf(patch, data, leading, array.elementBytes);
  Pending pending;
  unwrap(array, patch, [&](const Box& image, const Box& part) {
    startTransfer(array, actionOf(array, verb, alpha), image,
                  {buffer.data + patch.offsetOf(part.first, buffer.strides), buffer.strides}, pending);
  });
  finish(pending);
}

// `bytes` of each element, from `offset` on. The buffer holds only those.
void moveField(int g, Verb verb, const int* lo, const int* hi, int offset, int bytes, const void* data,
               const int* leading, ga_nbhdl_t* handle = nullptr) {
  const Section section = patchOf(g, lo, hi);
  Array& array = *section.array;
  if (offset < 0 || bytes < 1 || bytes > array.elementBytes - offset) {
    fail("%d bytes from %d on are no field of an element of %ld bytes", bytes, offset, array.elementBytes);
  }
  Pending pending;
  startFieldTransfer(array, verb, section.box, offset, bytes, bufferOf(section.box, data, leading, bytes),
                     pending);
  conclude(pending, handle);
}

template <typename IndexAt>
void moveElements(int g, Verb verb, const void* values, long count, const void* alpha, const void* subscripts,
                  const IndexAt& indexAt) {
  Array& array = arrayOf(g);
  if (count < 0) fail("the count is %ld, and must not be negative", count);
  if (count == 0) return;
  required(subscripts, "the list of subscripts");
  const auto subscript = [&](long element) {
    return indexOf(indexAt(element, array.dimensions()), array.dimensions(), "a subscript");
  };
  transferElements(array, actionOf(array, verb, alpha), count, subscript,
                   const_cast<void*>(required(values, "the list of values")));
}

template <typename Int>
void moveListed(int g, Verb verb, const void* values, Int* const* subscripts, long count,
                const void* alpha = nullptr) {
  moveElements(g, verb, values, count, alpha, subscripts,
               [=](long element, int) { return subscripts[element]; });
}

template <typename Int>
void moveFlat(int g, Verb verb, const void* values, const Int* subscripts, long count,
              const void* alpha = nullptr) {
  moveElements(g, verb, values, count, alpha, subscripts,
               [=](long element, int dimensions) { return subscripts + element * dimensions; });
}

template <typename Int>
long readAndIncrement(int g, const Int* index, long amount) {
  const Section element = patchOf(g, index, index);
  return increment(*element.array, element.box.first, amount);
}

template <typename Int>
void expose(Array& array, const Block& block, const Index& index, void* pointer, Int* leading) {
  Index extents{};
  for (int axis = 1; axis < array.dimensions() && array.segment; ++axis)
    extents[axis - 1] = block.strides[axis - 1] / std::max(block.strides[axis], 1L);
  if (leading != nullptr) store(leading, extents, array.dimensions() - 1, "ld");
  if (array.segment) array.segment->expose();
  *static_cast<void**>(required(pointer, "ptr")) =
      array.segment ? array.segment->data() + block.offsetOf(index) : nullptr;
}

template <typename Int>
void access(int g, const Int* lo, const Int* hi, void* pointer, Int* leading) {
  Array& array = arrayOf(g);
  const Box patch = boxOf(array, lo, hi);
  if (isNoPatch(patch) && !array.segment) return expose(array, {}, {}, pointer, leading);
  array.require(patch);
  const Block block = array.distribution.block(array.distribution.blocksIn(patch).first);
  if (!array.owns(block) || (block.box & patch) != patch) {
    const bool isRegular = array.distribution.kind == Distribution::Kind::regular;
    fail("%s of the array \"%s\" is not inside %s%s", patch.text().c_str(), array.name.c_str(),
         isRegular ? "this rank's patch, " : "one of this rank's blocks",
         isRegular ? array.ownBlock().box.text().c_str() : "");
  }
  expose(array, block, patch.first, pointer, leading);
}

template <typename Int>
void accessBlock(Array& array, const Index& coordinates, void* pointer, Int* leading) {
  const Box grid = array.distribution.grid(), asked{array.dimensions(), coordinates, allOnes};
  if ((grid & asked) != asked)
    fail("there is no block at %s: the blocks of \"%s\" are %s", asked.text().c_str(), array.name.c_str(),
         grid.text().c_str());
  const Block block = array.distribution.block(coordinates);
  if (!array.owns(block))
    fail("the block %s of the array \"%s\" belongs to rank %d", block.box.text().c_str(), array.name.c_str(),
         block.owner);
  expose(array, block, block.box.first, pointer, leading);
}

Index coordinatesOf(const Array& array, long number) {
  const Box grid = array.distribution.grid();
  if (number < 0 || number >= grid.elements())
    fail("there is no block %ld: those of \"%s\" are from 0 to %ld", number, array.name.c_str(),
         grid.elements() - 1);
  return grid.at(number);
}

template <typename Int>
void accessSegment(int g, int rank, void* pointer, Int* length) {
  Array& array = arrayOf(g);
  if (rank != array.group->rank) fail("rank %d cannot reach the blocks of rank %d", array.group->rank, rank);
  expose<Int>(array, {}, {}, pointer, nullptr);
  store(length, {array.segment ? array.segment->bytes() / array.elementBytes : 0}, 1, "len");
}

Box withGhosts(const Array& array) {
  Box box = array.ownBlock().box;
  for (int axis = 0; axis < box.dimensions && array.segment; ++axis) {
    box.first[axis] -= array.distribution.axes[axis].ghosts;
    box.count[axis] += 2 * array.distribution.axes[axis].ghosts;
  }
  return box;
}

template <typename Int>
void accessGhosts(int g, Int* extents, void* pointer, Int* leading) {
  Array& array = arrayOf(g);
  store(extents, withGhosts(array).count, array.dimensions(), "dims");
  expose(array, array.ownBlock(), withGhosts(array).first, pointer, leading);
}

// `index` counts from the first ghost cell.
template <typename Int>
void accessGhostElement(int g, void* pointer, const Int* index, Int* leading) {
  Array& array = arrayOf(g);
  const Box all = withGhosts(array), local{all.dimensions, {}, all.count};
  Box element = boxOf(array, index, index);
  if ((element & local) != element)
    fail("%s is outside this rank's patch with its ghost cells, %s", element.text().c_str(),
         local.text().c_str());
  for (int axis = 0; axis < all.dimensions; ++axis) element.first[axis] += all.first[axis];
  expose(array, array.ownBlock(), element.first, pointer, leading);
}

template <typename Int>
void getGhostBlock(int g, const Int* lo, const Int* hi, void* data, const Int* leading) {
  Array& array = arrayOf(g);
  const Box patch = boxOf(array, lo, hi);
  if (patch.elements() < 1 || (patch & withGhosts(array)) != patch)
    return movePeriodic(g, Verb::get, lo, hi, data, leading);
  Pending pending;
  startBlockTransfer(array, {Verb::get}, array.ownBlock(), patch,
                     bufferOf(patch, data, leading, array.elementBytes), pending);
  finish(pending);
}

void updateGhosts(int g) {
  Array& array = arrayOf(g);
  const Collective collective(*array.group);
  Pending pending;
  startGhostUpdate(array, pending);
  finish(pending);
}

void startUpdatingGhosts(int g, ga_nbhdl_t* handle) {
  Array& array = arrayOf(g);
  Collective collective(*array.group);
  collective.skipLastSync();
  Pending pending;
  startGhostUpdate(array, pending);
  conclude(pending, required(handle, "the handle"));
}

// Global Arrays counts this call's dimensions from the last.
bool updateGhostSide(int g, int dimension, int direction, int corners) {
  Array& array = arrayOf(g);
  if (dimension < 0 || dimension >= array.dimensions())
    fail("there is no dimension %d: they are from 0 to %d", dimension, array.dimensions() - 1);
  if (direction != 1 && direction != -1) fail("the direction is %d, and must be -1 or 1", direction);
  const Collective collective(*array.group);
  Index side{};
  side.fill(corners != 0 ? wide : 0);
  side[array.dimensions() - 1 - dimension] = direction;
  Pending pending;
  startGhostUpdate(array, side, pending);
  finish(pending);
  return true;
}

template <typename Int>
void getGhostSide(int g, const Int* mask, ga_nbhdl_t* handle) {
  Array& array = arrayOf(g);
  const Index side = indexOf(mask, array.dimensions(), "mask");
  for (const long direction : side) {
    if (direction < -1 || direction > 1) fail("the mask has %ld, and may have -1, 0 and 1", direction);
  }
  Pending pending;
  startGhostUpdate(array, side, pending);
  conclude(pending, required(handle, "the handle"));
}

ga_nbhdl_t* given(ga_nbhdl_t* handle) {
  return required(handle, "the handle");
}

}  // namespace

// clang-format off
ADSM_GA_SIZED(void, NGA_Get, (int g, const Int lo[], const Int hi[], void* buffer, const Int ld[]), move(g, Verb::get, lo, hi, buffer, ld))
ADSM_GA_SIZED(void, NGA_Put, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[]), move(g, Verb::put, lo, hi, buffer, ld))
ADSM_GA_SIZED(void, NGA_Acc, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[], const void* alpha), move(g, Verb::accumulate, lo, hi, buffer, ld, alpha))
ADSM_GA_SIZED(void, NGA_NbGet, (int g, const Int lo[], const Int hi[], void* buffer, const Int ld[], ga_nbhdl_t* handle), move(g, Verb::get, lo, hi, buffer, ld, nullptr, given(handle)))
ADSM_GA_SIZED(void, NGA_NbPut, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[], ga_nbhdl_t* handle), move(g, Verb::put, lo, hi, buffer, ld, nullptr, given(handle)))
ADSM_GA_SIZED(void, NGA_NbAcc, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[], const void* alpha, ga_nbhdl_t* handle), move(g, Verb::accumulate, lo, hi, buffer, ld, alpha, given(handle)))
ADSM_GA_CALL(void, NGA_NbWait, (ga_nbhdl_t* handle), finishTransfer(*given(handle)))
ADSM_GA_CALL(int, NGA_NbTest, (ga_nbhdl_t* handle), transferIsDone(*given(handle)))
ADSM_GA_SIZED(void, NGA_Strided_get, (int g, const Int lo[], const Int hi[], const Int skip[], void* buffer, const Int ld[]), moveStrided(g, Verb::get, lo, hi, skip, buffer, ld))
ADSM_GA_SIZED(void, NGA_Strided_put, (int g, const Int lo[], const Int hi[], const Int skip[], const void* buffer, const Int ld[]), moveStrided(g, Verb::put, lo, hi, skip, buffer, ld))
ADSM_GA_SIZED(void, NGA_Strided_acc, (int g, const Int lo[], const Int hi[], const Int skip[], const void* buffer, const Int ld[], const void* alpha), moveStrided(g, Verb::accumulate, lo, hi, skip, buffer, ld, alpha))
ADSM_GA_SIZED(void, NGA_Periodic_get, (int g, const Int lo[], const Int hi[], void* buffer, const Int ld[]), movePeriodic(g, Verb::get, lo, hi, buffer, ld))
ADSM_GA_SIZED(void, NGA_Periodic_put, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[]), movePeriodic(g, Verb::put, lo, hi, buffer, ld))
ADSM_GA_SIZED(void, NGA_Periodic_acc, (int g, const Int lo[], const Int hi[], const void* buffer, const Int ld[], const void* alpha), movePeriodic(g, Verb::accumulate, lo, hi, buffer, ld, alpha))
ADSM_GA_CALL(void, NGA_Get_field, (int g, const int lo[], const int hi[], int offset, int bytes, void* buffer, const int ld[]), moveField(g, Verb::get, lo, hi, offset, bytes, buffer, ld))
ADSM_GA_CALL(void, NGA_Put_field, (int g, const int lo[], const int hi[], int offset, int bytes, const void* buffer, const int ld[]), moveField(g, Verb::put, lo, hi, offset, bytes, buffer, ld))
ADSM_GA_CALL(void, NGA_Nbget_field, (int g, const int lo[], const int hi[], int offset, int bytes, void* buffer, const int ld[], ga_nbhdl_t* handle), moveField(g, Verb::get, lo, hi, offset, bytes, buffer, ld, given(handle)))
ADSM_GA_CALL(void, NGA_Nbput_field, (int g, const int lo[], const int hi[], int offset, int bytes, const void* buffer, const int ld[], ga_nbhdl_t* handle), moveField(g, Verb::put, lo, hi, offset, bytes, buffer, ld, given(handle)))
ADSM_GA_SIZED(void, NGA_Gather, (int g, void* values, Int* const subscripts[], Int n), moveListed(g, Verb::get, values, subscripts, n))
ADSM_GA_SIZED(void, NGA_Scatter, (int g, const void* values, Int* const subscripts[], Int n), moveListed(g, Verb::put, values, subscripts, n))
ADSM_GA_SIZED(void, NGA_Scatter_acc, (int g, const void* values, Int* const subscripts[], Int n, const void* alpha), moveListed(g, Verb::accumulate, values, subscripts, n, alpha))
ADSM_GA_SIZED(void, NGA_Gather_flat, (int g, void* values, const Int subscripts[], Int n), moveFlat(g, Verb::get, values, subscripts, n))
ADSM_GA_SIZED(void, NGA_Scatter_flat, (int g, const void* values, const Int subscripts[], Int n), moveFlat(g, Verb::put, values, subscripts, n))
ADSM_GA_SIZED(void, NGA_Scatter_acc_flat, (int g, const void* values, const Int subscripts[], Int n, const void* alpha), moveFlat(g, Verb::accumulate, values, subscripts, n, alpha))
ADSM_GA_CALL(void, NGA_Alloc_gatscat_buf, (int), world())
ADSM_GA_CALL(void, NGA_Free_gatscat_buf, (void), world())
ADSM_GA_SIZED(long, NGA_Read_inc, (int g, const Int index[], long amount), readAndIncrement(g, index, amount))

ADSM_GA_SIZED(void, NGA_Access, (int g, const Int lo[], const Int hi[], void* pointer, Int ld[]), access(g, lo, hi, pointer, ld))
ADSM_GA_SIZED(void, NGA_Access_block, (int g, Int block, void* pointer, Int ld[]), accessBlock(arrayOf(g), coordinatesOf(arrayOf(g), block), pointer, ld))
ADSM_GA_SIZED(void, NGA_Access_block_grid, (int g, const Int index[], void* pointer, Int ld[]), accessBlock(arrayOf(g), indexOf(index, arrayOf(g).dimensions(), "index"), pointer, ld))
ADSM_GA_SIZED(void, NGA_Access_block_segment, (int g, int rank, void* pointer, Int* length), accessSegment(g, rank, pointer, length))
ADSM_GA_SIZED(void, NGA_Access_ghosts, (int g, Int dims[], void* pointer, Int ld[]), accessGhosts(g, dims, pointer, ld))
ADSM_GA_SIZED(void, NGA_Access_ghost_element, (int g, void* pointer, const Int index[], Int ld[]), accessGhostElement(g, pointer, index, ld))
// adsm sees every write for itself, so a release has only its handle to check.
ADSM_GA_SIZED(void, NGA_Release, (int g, const Int[], const Int[]), arrayOf(g))
ADSM_GA_SIZED(void, NGA_Release_update, (int g, const Int[], const Int[]), arrayOf(g))
ADSM_GA_SIZED(void, NGA_Release_ghost_element, (int g, const Int[]), arrayOf(g))
ADSM_GA_SIZED(void, NGA_Release_update_ghost_element, (int g, const Int[]), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_block, (int g, int), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_update_block, (int g, int), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_block_grid, (int g, const int[]), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_update_block_grid, (int g, const int[]), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_block_segment, (int g, int), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_update_block_segment, (int g, int), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_ghosts, (int g), arrayOf(g))
ADSM_GA_CALL(void, NGA_Release_update_ghosts, (int g), arrayOf(g))

ADSM_GA_BOTH(void, Update_ghosts, (int g), updateGhosts(g))
ADSM_GA_CALL(void, NGA_Update_ghosts_nb, (int g, ga_nbhdl_t* handle), startUpdatingGhosts(g, handle))
ADSM_GA_CALL(int, NGA_Update_ghost_dir, (int g, int dimension, int direction, int corners), updateGhostSide(g, dimension, direction, corners))
ADSM_GA_SIZED(void, NGA_NbGet_ghost_dir, (int g, const Int mask[], ga_nbhdl_t* handle), getGhostSide(g, mask, handle))
ADSM_GA_SIZED(void, NGA_Get_ghost_block, (int g, const Int lo[], const Int hi[], void* buffer, const Int ld[]), getGhostBlock(g, lo, hi, buffer, ld))
// clang-format on

}  // namespace adsm::ga
