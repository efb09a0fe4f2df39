#pragma once

#include "apps/check-protocol/program.hpp"

namespace adsm::check {

// Runs the steps on adsm and on a plain sequential model at once. The settings are the caller's to make.
// Empty if every byte that is read agrees; else each thread's first difference or error.
std::string interpret(const Program& program, void (*afterStep)() = [] {});

}  // namespace adsm::check
