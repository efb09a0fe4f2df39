// The members of AdsmHost that round. abi.h describes them.
#pragma once

#include "libadsm/vgpu/engine/abi.h"

namespace adsm::vgpu {

AdsmU64 roundReal(double value, int format, int rounding);
AdsmU64 roundInteger(AdsmU64 value, int isSigned, int format, int rounding);
float directedSingle(int operation, int rounding, float a, float b, float c);
double directedDouble(int operation, int rounding, double a, double b, double c);

}  // namespace adsm::vgpu
