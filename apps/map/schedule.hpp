// Decides which loops run on the host and which become a kernel's threads. Inside a thread, instances keep
// the order of the source, which is always valid.
#pragma once

#include "apps/map/model.hpp"

namespace adsm::map {

struct Kernel {
  // A statement's instances belong to the launch with their values of `host`, and to the thread with those of
  // `axes`.
  struct Part {
    const Statement* statement = nullptr;
    std::vector<Affine> host;
    std::vector<Affine> axes;  // x first
  };

  std::string name;  // for isl
  std::vector<Part> parts;
  std::map<int, std::string> reductions;  // arrays of which all threads accumulate into one element, and how

  int hostLoops() const { return static_cast<int>(parts[0].host.size()); }
  int axes() const { return static_cast<int>(parts[0].axes.size()); }
  UnionMap launchOf() const;  // of an instance
  UnionMap threadOf() const;  // the launch too
};

struct Mapping {
  std::vector<Kernel> kernels;
  Schedule launches;  // of instances that are named after the kernels
};

// May split statements, and marks the arrays that can be a thread's variables. Throws a Refusal if too little
// is parallel.
Mapping schedule(Model& model);

// The counter that a thread axis follows most closely; -1 if none.
int counterBehind(const Affine& axis);
// Roughly the operations of one instance.
int weightOf(const Statement& statement);

}  // namespace adsm::map
