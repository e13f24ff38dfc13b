from twisted.application.service import ServiceMaker

walker = ServiceMaker("walker", "walker.tap", "A plugin web spider.", "walker")
