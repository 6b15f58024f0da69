/* Marks what the shared library exports. */
#ifndef HAWSER_EXPORT_H
#define HAWSER_EXPORT_H

#ifdef __cplusplus
#define HAWSER_API extern "C" __attribute__((visibility("default")))
#else
#define HAWSER_API __attribute__((visibility("default")))
#endif

/* The result says whether the call was accepted, and must be looked at. */
#define HAWSER_CHECK __attribute__((warn_unused_result))

#endif
