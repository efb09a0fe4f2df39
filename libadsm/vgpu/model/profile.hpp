// The machine that the modelled clock describes. Built-in profiles and users' files have one format.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace adsm::vgpu::model {

// The message names the line or the key.
class ProfileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Profile {
#define ADSM_PROFILE_KEY(member, key, least, most, whole) double member = -1;
#include "libadsm/vgpu/model/profile.def"
#undef ADSM_PROFILE_KEY
};

inline constexpr double nsPerUs = 1000;

Profile parseProfile(std::string_view text);
Profile loadProfile(const std::string& nameOrPath);
std::string printProfile(const Profile& profile);  // with every key

}  // namespace adsm::vgpu::model
