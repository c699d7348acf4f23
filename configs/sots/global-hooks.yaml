vars:
  initialize: {unknown: "Application::Initialize: its name in your address files, or its address"}
hooks:
  Initialize:
    at: ${initialize}
