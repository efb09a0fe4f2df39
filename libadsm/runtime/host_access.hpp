// Ways for the host to use shared memory other than by faulting: system calls, bulk copies and scopes.
#pragma once

#include <adsm/adsm.h>

#include <cstddef>

namespace adsm::runtime {

struct Context;

// Connects the interposed calls of libc to the runtime.
void serveInterposedCalls(Context& context);

// Between these the range's pages are never protected against `access`. Outside shared memory they do
// nothing.
void beginHostAccess(const void* pointer, std::size_t bytes, adsmAccess_t access);
void endHostAccess(const void* pointer);

}  // namespace adsm::runtime
