// Where the registers of one function are kept between loops over lanes.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {

using RegisterSet = std::set<std::uint32_t>;

// Statements that one lane runs before the next lane does.
struct Loop {
  std::vector<const Statement*> statements;
  const Statement* condition = nullptr;  // of the step's exit, which comes last
  RegisterSet inputs, outputs;           // an input is read before the loop sets it

  bool mayBeDense = false;

  void add(const Statement& statement);
  void noteReads(const Statement& statement);
};

class RegisterFile {
 public:
  explicit RegisterFile(const Scope& scope) : scope_(scope), homes_(scope.registerCount()) {}

  // A uniform register has one value for the whole thread block. Any other that is some loop's input has a
  // row.
  void makeUniform(std::uint32_t index);
  void giveRows(const Loop& loop);
  std::string newRow(const std::string& type, unsigned bytes);  // an array, for each warp

  bool isUniform(std::uint32_t index) const { return homes_[index].isUniform; }
  const std::string& homeOf(std::uint32_t index) const {
    return homes_[index].place;
  }  // a value, or an array
  std::string typeOf(std::uint32_t index) const { return unsignedType(scope_.registerBytes(index)); }
  std::uint32_t uniforms() const { return uniforms_; }
  std::uint32_t rowBytes() const { return rowBytes_; }

  // The C before and after a loop's statements, for `lane`.
  std::string load(const Loop& loop) const;
  std::string store(const Loop& loop) const;

 private:
  struct Home {
    std::string place;
    bool isUniform = false;
  };

  const Scope& scope_;
  std::vector<Home> homes_;
  std::uint32_t uniforms_ = 0, rowBytes_ = 0;
};

}  // namespace adsm::vgpu
