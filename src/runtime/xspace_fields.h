// The fields of the messages of XSpace, the format of JAX's profiles.
#pragma once

namespace stretto::xspace {

// Metadata are maps from an id to a message that repeats it.
enum { kId = 1, kName = 2, kMapKey = 1, kMapValue = 2 };
enum { kSpacePlane = 1 };
enum { kPlaneLine = 3, kPlaneEventMetadata = 4, kPlaneStatMetadata = 5 };
enum { kLineStartNs = 3, kLineEvent = 4, kLineDisplayName = 11 };
enum { kEventOffsetPs = 2, kEventDurationPs = 3, kEventStat = 4 };
enum { kStatInteger = 4, kStatText = 5, kStatReference = 7 };

}  // namespace stretto::xspace
