// What cudaDeviceReset destroys. Each part forgets what the program made through it, after all work is done.
#pragma once

namespace adsm::cudart {

void resetTextures();
void resetArrays();
void resetAllocations();
void resetStreams();

}  // namespace adsm::cudart
