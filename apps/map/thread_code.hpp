// Prints what one thread of a kernel does. The host's loop counters and the thread's coordinates are isl
// parameters here.
#pragma once

#include "apps/map/print_isl.hpp"
#include "apps/map/schedule.hpp"

namespace adsm::map {

class ThreadCode {
 public:
  ThreadCode(const Model& model, const Kernel& kernel, const Arithmetic& arithmetic);

  const Model& model;
  const Kernel& kernel;
  const std::vector<std::string> hostIds, axisIds;
  Names names;
  Renaming renaming;
  Set known;  // in every launch

  std::map<const Access*, std::string> replaced;  // by registers or shared memory
  std::string resultIndex;  // follows each of the thread's variables, if it has several points

  std::string hostName(int loop) const { return renaming.at(hostIds[loop]); }
  std::string axisName(int axis) const { return renaming.at(axisIds[axis]); }
  // The kernel's parameter for the first point of an axis.
  std::string firstName(int axis) const { return renaming.at("first" + axisIds[axis]); }

  Set instancesOf(const Kernel::Part& part) const;
  Set elementsOf(const Set& instances, const Statement& statement, const Access& access) const;

  void declareVariables(const std::string& extents, Code& code) const;
  // In the order of the source.
  void printLoops(const std::vector<const Kernel::Part*>& parts, Code& code) const;
  void printInstance(const Statement& statement, const std::vector<std::string>& counters, Code& code) const;
  // The coordinates of a set that has one point for each value of the parameters.
  std::vector<std::string> coordinatesOf(const Set& point) const;
  std::string element(const Access& access, const std::vector<std::string>& subscripts) const;

 private:
  Arithmetic arithmetic_;
};

std::string strideName(const Array& temporary, int axis);
std::string memberName(const Node& field);
std::string calleeName(const Model& model, const std::string& function);
Set withoutParameter(const Set& set, const std::string& id);

}  // namespace adsm::map
