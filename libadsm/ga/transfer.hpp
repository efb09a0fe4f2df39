// One-sided access to an array. Any thread may call these; bounds have been checked.
#pragma once

#include "libadsm/ga/array.hpp"
#include "libadsm/ga/post.hpp"

namespace adsm::ga {

// Any memory, with the byte strides of the patch's dimensions.
struct Buffer {
  std::byte* data;
  Index strides;
};

// Leaves in `pending` what is not done at once.
void startTransfer(Array& array, const Action& action, const Box& patch, const Buffer& buffer,
                   Pending& pending);
// For a patch in one block, or in its ghost cells.
void startBlockTransfer(Array& array, const Action& action, const Block& block, const Box& patch,
                        const Buffer& buffer, Pending& pending);
// Only `bytes` of each element, from `offset` on.
void startFieldTransfer(Array& array, Verb verb, const Box& patch, long offset, long bytes,
                        const Buffer& buffer, Pending& pending);
// Every skip[axis]'th element of the patch.
void startStridedTransfer(Array& array, const Action& action, const Box& patch, const Index& skip,
                          const Buffer& buffer, Pending& pending);
// Calls visit(a patch inside the array, the same part of `patch`) for a patch that wraps around the edges.
void unwrap(const Array& array, const Box& patch, const std::function<void(const Box&, const Box&)>& visit);

void finish(Pending& pending);
void transfer(Array& array, Verb verb, const Box& patch, void* packed);  // a get or a put, to its end
long increment(Array& array, const Index& index, long amount);
// Gather and scatter. `values` is any memory.
void transferElements(Array& array, const Action& action, long count,
                      const std::function<Index(long)>& indexOf, void* values);

// The handles of the non-blocking calls. One that is not known is complete.
long keep(Pending pending);
void finishTransfer(long handle);
bool transferIsDone(long handle);
void finishAllTransfers();

}  // namespace adsm::ga
