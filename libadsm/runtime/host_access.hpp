// Ways for the host to use shared memory other than by faulting: system calls, bulk copies and scopes.
#pragma once

#include <adsm/adsm.h>

#include <cstddef>

#include "libadsm/transfer/range.hpp"

namespace adsm::runtime {

class Session;

// Connects the interposed calls of libc to the runtime.
void serveInterposedCalls(Range arena);

// Between these the range's pages are never protected against `access`. Outside shared memory they do
// nothing.
void beginHostAccess(const void* pointer, std::size_t bytes, adsmAccess_t access);
void endHostAccess(const void* pointer);
// Makes a large object of the preloaded heap an allocation like any other.
void promote(const void* pointer);
// For a region that is being freed. A thread that a broadcast has woken may not have ended its scope yet.
void dropHostAccesses(const Session& session, Range region);

}  // namespace adsm::runtime
