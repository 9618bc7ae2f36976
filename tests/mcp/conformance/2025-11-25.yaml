# The checks that fail, each by its own name, so that the rest of its scenario still has to pass.
server:
  # These call a tool of the suite's own example server, such as test_simple_text.
  - elicitation-sep1034-defaults:elicitation-sep1034-general
  - elicitation-sep1330-enums:elicitation-sep1330-general
  - tools-call-audio:tools-call-audio
  - tools-call-elicitation:tools-call-elicitation
  - tools-call-embedded-resource:tools-call-embedded-resource
  - tools-call-error:tools-call-error
  - tools-call-image:tools-call-image
  - tools-call-mixed-content:tools-call-mixed-content
  - tools-call-sampling:tools-call-sampling
  - tools-call-simple-text:tools-call-simple-text
  - tools-call-with-logging:tools-call-with-logging
  - tools-call-with-progress:tools-call-with-progress
  # These need resources, prompts, completion or logging, which are optional and which the server does not announce.
  - completion-complete:completion-complete
  - logging-set-level:logging-set-level
  - prompts-get-embedded-resource:prompts-get-embedded-resource
  - prompts-get-simple:prompts-get-simple
  - prompts-get-with-args:prompts-get-with-args
  - prompts-get-with-image:prompts-get-with-image
  - prompts-list:prompts-list
  - resources-list:resources-list
  - resources-read-binary:resources-read-binary
  - resources-read-text:resources-read-text
  - resources-subscribe:resources-subscribe
  - resources-templates-read:resources-templates-read
  - resources-unsubscribe:resources-unsubscribe
  # No web page is served, not even one from localhost. That a foreign Host or Origin is refused has to pass.
  - dns-rebinding-protection:localhost-host-valid-accepted
