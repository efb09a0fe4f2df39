#pragma once

namespace adsm::test {

// Has a kernel rewrite these bytes, so that only a GPU holds them. Against Debian's library it does nothing.
void sendToDevices(void* first, long bytes);

}  // namespace adsm::test
