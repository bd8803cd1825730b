fluoro_stage(export
  SOURCES chrome.c folded.c sink.c timeline.c
  USES fluoro_analysis)
