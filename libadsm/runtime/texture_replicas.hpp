// CUDA arrays and texture objects are the first device's own. So that a kernel which only samples them can be
// split, the other devices get replicas, and their sub-grids get the replicas' handles as arguments.
// Used under the runtime's lock.
#pragma once

#include <map>
#include <span>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/runtime/streams.hpp"

namespace adsm::runtime {

struct Context;

class TextureReplicas {
 public:
  explicit TextureReplicas(Context& context) : context_(context) {}

  // Hears of each launch. True if it samples textures, and every device can be given them.
  bool notice(const analysis::KernelTraits& traits, std::span<const std::byte> arguments);
  // Brings the arrays of such a launch to a device, before the stream's next work. False if they do not fit.
  bool bring(const analysis::KernelTraits& traits, std::span<const std::byte> arguments, int device,
             Stream& stream);

  // While one exists, the arguments hold one device's handles. Its linear memory must be resident.
  class Handles {
   public:
    Handles(Context& context, const analysis::KernelTraits& traits, std::span<std::byte> arguments,
            int device);
    ~Handles();
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;

   private:
    std::vector<std::pair<std::byte*, CUtexObject>> originals_;
  };

  // As the functions of the same names in runtime.hpp.
  void addArray(CUarray handle, const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t elementBytes);
  void changeArray(CUarray handle);
  void removeArray(CUarray handle);
  void addTexture(CUtexObject handle, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling);
  void removeTexture(CUtexObject handle);

 private:
  struct Array {
    struct Replica {
      CUarray handle = nullptr;
      std::optional<transfer::Fence> filled;  // none while it is stale
    };
    CUDA_ARRAY3D_DESCRIPTOR shape{};
    std::size_t elementBytes = 0;
    std::map<int, Replica> replicas;  // by device
    unsigned samplings = 0;           // launches since it last changed
    bool fits = true;
  };
  struct Texture {
    CUDA_RESOURCE_DESC resource{};
    CUDA_TEXTURE_DESC sampling{};
    std::map<int, CUtexObject> replicas;  // by device

    CUarray array() const {
      return resource.resType == CU_RESOURCE_TYPE_ARRAY ? resource.res.array.hArray : nullptr;
    }
  };

  void fill(CUarray original, Array& array, transfer::Device& device);
  CUtexObject replicaOf(CUtexObject handle, int device);

  Context& context_;
  std::map<CUarray, Array> arrays_;
  std::map<CUtexObject, Texture> textures_;  // those whose array or linear memory can be replicated
};

}  // namespace adsm::runtime
