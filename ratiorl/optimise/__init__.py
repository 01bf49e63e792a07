"""The risk model, the constraints and the allocator."""
