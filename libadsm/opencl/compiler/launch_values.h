/* What the work-item functions need beside CUDA's special registers. Each kernel gets these 64-bit values as
 * one more parameter. builtins.cl asks for value N as %envregN, which adapt.cpp turns into a load. */
#pragma once

/* Three each, for the dimensions. A range with more groups than a CUDA grid has runs in several launches. */
#define ADSM_FIRST_GLOBAL_ID 0 /* of this launch */
#define ADSM_FIRST_GROUP 3
#define ADSM_GROUP_COUNT 6 /* of the whole range */
#define ADSM_GLOBAL_OFFSET 9

#define ADSM_WORK_DIM 12
#define ADSM_LAUNCH_VALUES 13

/* Of the memory for local arguments, as the widest type needs. */
#define ADSM_LOCAL_ALIGNMENT 128
