# The checks that fail, each by its own name, so that the rest of its scenario still has to pass.
server:
  # These call a tool of the suite's own example server, such as test_simple_text.
  - input-required-result-basic-elicitation:sep-2322-elicitation-incomplete
  - input-required-result-basic-list-roots:sep-2322-list-roots-incomplete
  - input-required-result-basic-sampling:sep-2322-sampling-incomplete
  - input-required-result-capability-check:sep-2322-respect-client-capabilities
  - input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params
  - input-required-result-missing-input-response:sep-2322-missing-response-rerequests
  - input-required-result-multi-round:sep-2322-multi-round-r1
  - input-required-result-multiple-input-requests:sep-2322-multiple-inputs-incomplete
  - input-required-result-request-state:sep-2322-request-state-incomplete
  - input-required-result-result-type:sep-2322-result-type-included
  - input-required-result-tampered-state:sep-2322-reject-tampered-state
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - tools-call-audio:tools-call-audio
  - tools-call-embedded-resource:tools-call-embedded-resource
  - tools-call-error:tools-call-error
  - tools-call-image:tools-call-image
  - tools-call-mixed-content:tools-call-mixed-content
  - tools-call-simple-text:tools-call-simple-text
  - tools-call-with-progress:tools-call-with-progress
  # These need resources, prompts, completion or logging, which are optional and which the server does not announce.
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
  - completion-complete:completion-complete
  - input-required-result-non-tool-request:sep-2322-non-tool-incomplete
  - prompts-get-embedded-resource:prompts-get-embedded-resource
  - prompts-get-simple:prompts-get-simple
  - prompts-get-with-args:prompts-get-with-args
  - prompts-get-with-image:prompts-get-with-image
  - prompts-list:prompts-list
  - resources-list:resources-list
  - resources-read-binary:resources-read-binary
  - resources-read-text:resources-read-text
  - resources-templates-read:resources-templates-read
  - sep-2164-resource-not-found:sep-2164-error-code
  - sep-2164-resource-not-found:sep-2164-data-uri
  # No web page is served, not even one from localhost. That a foreign Host or Origin is refused has to pass.
  - dns-rebinding-protection:localhost-host-valid-accepted
