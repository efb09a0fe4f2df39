#include "tests/ga/devices.hpp"

void adsm::test::sendToDevices(void*, long) {}
