from std_msgs.msg import Empty

from neo_core.nodes.tool import tool


def test_a_busy_topic_starves_no_other_in_short_spins(ros_domain):
    with tool("test") as ros:
        busy, quiet = (ros.node.create_publisher(Empty, name, 10) for name in ("busy", "quiet"))
        heard = []
        ros.node.create_subscription(Empty, "busy", busy.publish, 10)
        ros.node.create_subscription(Empty, "quiet", heard.append, 10)
        assert ros.spin(
            30, lambda: busy.get_subscription_count() and quiet.get_subscription_count()
        )
        busy.publish(Empty())
        quiet.publish(Empty())
        assert any(ros.spin(0.02, lambda: heard) for _ in range(100))
