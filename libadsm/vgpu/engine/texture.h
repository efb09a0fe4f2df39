/* Texture and surface objects: what a handle points at, and the functions that kernels call on it. Plain C,
 * so that translated kernels can include it. The functions take no lock and own nothing, so a fault may leave
 * them. */
#ifndef ADSM_VGPU_TEXTURE_H
#define ADSM_VGPU_TEXTURE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { adsmTextureMagic = 0x54455831, adsmSurfaceMagic = 0x53524631 };
enum { adsmChannelUnsigned, adsmChannelSigned, adsmChannelFloat };
enum { adsmAddressWrap, adsmAddressClamp, adsmAddressMirror, adsmAddressBorder };

/* A handle is the device address of one of these. */
typedef struct {
  uint32_t magic;
  uint32_t channelKind, channelBytes, channels;
  uint64_t data;                 /* device address of the first texel */
  uint64_t rowBytes, sliceBytes; /* a slice is a plane of a volume, a layer or a cube's face */
  uint32_t extent[3];            /* each at least 1; the last counts slices */
  uint32_t addressMode[3];
  uint32_t linearFilter, normalisedCoordinates;
  uint32_t normalisedRead; /* integers are read as floats in [0, 1] or [-1, 1] */
  uint32_t border[4];      /* bits of the result */
} adsmTexture;

/* PTX's .1d, .2d, .3d, .a1d, .a2d, .cube and .acube. */
enum {
  adsmShape1d,
  adsmShape2d,
  adsmShape3d,
  adsmShapeLayered1d,
  adsmShapeLayered2d,
  adsmShapeCube,
  adsmShapeLayeredCube
};

/* Where an instruction reaches. Unused members are 0. */
typedef struct {
  uint64_t handle;
  uint64_t displacement; /* as in Launch */
  uint32_t shape;
  uint32_t layer;
  uint32_t floatCoordinates; /* 1: `coordinates` holds the bits of .f32 values; 0: .s32 values */
  uint32_t coordinates[3];
  int32_t offset[3]; /* the optional operand of tex and tld4, in texels */
} adsmTexturePlace;

/* What each function returns. All but the first end the kernel, with an illegal or a misaligned address. */
enum { adsmTextureDone, adsmTextureBadHandle, adsmTextureOutOfRange, adsmTextureMisaligned };

/* tex, also with .level or .grad (there is one level). `texel` gets the bits of four .u32, .s32 or .f32
 * values. */
int adsmTextureFetch(const adsmTexturePlace* place, uint32_t texel[4]);
/* tld4: `channel` is 0 for .r to 3 for .a. */
int adsmTextureGather(const adsmTexturePlace* place, uint32_t channel, uint32_t texels[4]);

/* suld.b and sust.b, with .trap, .clamp or .zero. The first coordinate counts bytes. */
enum { adsmSurfaceTrap, adsmSurfaceClamp, adsmSurfaceZero };
int adsmSurfaceLoad(const adsmTexturePlace* place, uint32_t outOfRange, void* value, uint32_t bytes);
int adsmSurfaceStore(const adsmTexturePlace* place, uint32_t outOfRange, const void* value, uint32_t bytes);

#ifdef __cplusplus
}
#endif

#endif
