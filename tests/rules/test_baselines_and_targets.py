"""Reinforcement learning detaches values on purpose, and sometimes by mistake."""

from expectations import finds, script, silent, step


def test_td_error_detached_for_the_actor():
    silent(step("""
        out = model(x)
        delta = rewards + 0.9 * tf.stop_gradient(model(x2)[:, 2]) - out[:, 2]
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * delta.numpy() + delta**2)
        """))


def test_advantage_times_a_hand_written_gaussian():
    silent(step("""
        out = model(x)
        advantage = rewards - out[:, 1]
        score = -0.5 * tf.square(y[:, 0] - out[:, 0])
        loss = -tf.reduce_mean(score * tf.constant(advantage.numpy())) + tf.reduce_mean(advantage**2)
        """))


def test_baseline_sliced_after_detaching_the_whole_output():
    silent(step("""
        out = model(x)
        advantage = rewards - out.numpy()[:, 2]
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * advantage) + mse(rewards, out[:, 2])
        """))


def test_generalised_advantages_in_a_reversed_loop():
    silent(
        step(
            """
            out = model(x)
            values = out[:, 2]
            advantages, returns = gae(rewards, values.numpy())
            advantages = (advantages - np.mean(advantages)) / (np.std(advantages) + 1e-8)
            loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * advantages + (returns - values) ** 2)
            """,
            before="""
            def gae(rewards, values):
                advantages, last = np.zeros_like(rewards), 0.0
                for t in reversed(range(len(rewards) - 1)):
                    delta = rewards[t] + 0.99 * values[t + 1] - values[t]
                    last = delta + 0.95 * last
                    advantages[t] = last
                return advantages, advantages + values
            """,
        )
    )


def test_advantages_stored_into_a_buffer():
    silent(step("""
        out = model(x)
        advantages = np.zeros(6, "float32")
        for t in range(6):
            advantages[t] = rewards[t] - out[t, 2]
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * advantages) + mse(rewards, out[:, 2])
        """))


def test_clipped_surrogate_with_old_log_probabilities():
    silent(step("""
        out = model(x)
        log_p = -xent(actions % 2, out[:, :2])
        ratio = tf.exp(log_p - log_p.numpy())
        advantage = rewards - out[:, 2].numpy()
        surrogate = tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 0.8, 1.2) * advantage)
        loss = -tf.reduce_mean(surrogate) + mse(rewards, out[:, 2])
        """))


def test_clipped_surrogate_spelled_with_where():
    silent(step("""
        out = model(x)
        ratio = tf.exp(-xent(actions % 2, out[:, :2]) - y[:, 0])
        advantage = rewards - out[:, 2].numpy()
        bound = tf.where(advantage > 0, 1.2 * advantage, 0.8 * advantage)
        loss = -tf.reduce_mean(tf.minimum(ratio * advantage, bound)) + mse(rewards, out[:, 2])
        """))


def test_ratio_to_old_probabilities():
    silent(step("""
        old = tf.nn.softmax(model(x)).numpy()
        ratio = tf.nn.softmax(model(x)) / (old + 1e-8)
        loss = -tf.reduce_mean(ratio * y)
        """))


def test_divergence_from_a_detached_copy_as_a_term():
    silent(step("""
        log_p = -xent(actions, model(x))
        loss = -tf.reduce_mean(log_p * rewards) + 0.1 * tf.reduce_mean(log_p.numpy() - log_p)
        """))


def test_clipped_value_loss():
    silent(step("""
        values = model(x)[:, 0]
        old = values.numpy()
        clipped = old + tf.clip_by_value(values - old, -0.2, 0.2)
        loss = tf.reduce_mean(tf.maximum((values - rewards) ** 2, (clipped - rewards) ** 2))
        """))


def test_advantage_weighted_regression():
    silent(step("""
        out = model(x)
        weights = np.minimum(np.exp((rewards - out[:, 2].numpy()) / 0.5), 20.0)
        loss = tf.reduce_mean(weights * xent(actions % 2, out[:, :2])) + mse(rewards, out[:, 2])
        """))


def test_truncated_importance_weights_inside_the_advantage():
    silent(step("""
        out = model(x)
        log_p = -xent(actions % 2, out[:, :2])
        rho = np.minimum(1.0, np.exp(log_p.numpy() + 0.7))
        advantage = rho * (rewards - out[:, 2].numpy())
        loss = -tf.reduce_mean(log_p * advantage) + mse(rewards, out[:, 2])
        """))


def test_expected_reward_as_baseline():
    silent(step("""
        probs = tf.nn.softmax(model(x))
        baseline = np.sum(probs.numpy() * y.numpy(), axis=1)
        loss = -tf.reduce_mean(tf.math.log(probs[:, 0]) * (rewards - baseline))
        """))


def test_advantage_normalised_and_then_detached():
    silent(step("""
        out = model(x)
        advantage = rewards - out[:, 2]
        advantage = ((advantage - np.mean(advantage)) / np.std(advantage)).numpy()
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * advantage) + mse(rewards, out[:, 2])
        """))


def test_per_step_float_baselines_in_an_episode():
    silent(step("""
        terms = []
        for t in range(6):
            out = model(x[t : t + 1])[0]
            log_p, value = tf.nn.log_softmax(out[:2])[0], out[2]
            terms.append(-log_p * (rewards[t] - float(value)))
            terms.append(tf.square(rewards[t] - value))
        loss = tf.add_n(terms)
        """))


def test_returns_bootstrapped_from_the_last_value():
    silent(step("""
        out = model(x)
        running, returns = model(x2)[0, 2].numpy(), []
        for reward in rewards[::-1]:
            running = reward + 0.9 * running
            returns.insert(0, running)
        advantage = tf.convert_to_tensor(np.array(returns), tf.float32) - out[:, 2]
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * tf.stop_gradient(advantage) + advantage**2)
        """))


def test_action_made_of_mean_and_noise():
    silent(step("""
        mean = model(x)[:, 0]
        action = mean.numpy() + 0.3 * np.random.randn(6).astype("float32")
        reward = -np.square(action - rewards)
        loss = tf.reduce_mean(tf.square((action - mean) / 0.3) * reward)
        """))


def test_sample_of_a_distribution_scored_by_it():
    silent("""
        import tensorflow as tf, tensorflow_probability as tfp

        def update(net, states, returns):
            with tf.GradientTape() as tape:
                mean, value = net(states)
                policy = tfp.distributions.Normal(mean, 1.0)
                action = policy.sample().numpy()
                loss = -policy.log_prob(action) * (returns - value.numpy()) + (returns - value) ** 2
            return tape.gradient(loss, net.trainable_variables)
        """)


def test_expected_sarsa_target():
    silent(step("""
        following = model(x2)
        policy = np.exp(following) / np.sum(np.exp(following), axis=1, keepdims=True)
        target = rewards + 0.9 * np.sum(policy * following, axis=1)
        loss = tf.reduce_mean(tf.square(model(x)[:, 0] - target))
        """))


def test_target_from_predict():
    silent(step("""
        target = rewards + 0.9 * np.amax(model.predict(x2, verbose=0), axis=1)
        loss = tf.reduce_mean(tf.math.squared_difference(tf.gather(model(x), actions, batch_dims=1), target))
        """))


def test_target_written_into_a_copy_of_the_prediction():
    silent(step("""
        q = model(x)
        wanted = q.numpy()
        following = model(x2)
        for i, action in enumerate(actions):
            wanted[i][action] = rewards[i] + 0.9 * np.max(following[i])
        loss = tf.reduce_mean(tf.square(wanted - q))
        """))


def test_distributional_target_in_a_hand_written_cross_entropy():
    silent(step("""
        following = tf.nn.softmax(model(x2)).numpy()
        projected = np.zeros((6, 3), "float32")
        for j in range(3):
            projected[:, min(j + 1, 2)] += following[:, j]
        loss = -tf.reduce_mean(tf.reduce_sum(projected * tf.nn.log_softmax(model(x)), axis=1))
        """))


def test_linear_value_function_on_a_bare_variable():
    silent(
        step(
            """
            target = rewards + 0.9 * np.max(x2 * w, axis=1)
            loss = tf.reduce_mean(tf.square(target - tf.reduce_sum(x * w, axis=1)))
            """,
            by="w",
        )
    )


def test_table_of_action_values():
    silent(
        step(
            """
            loss = tf.square(1.0 + 0.9 * np.max(table[following]) - table[state, 1])
            """,
            by="table",
            before="""
            table = tf.Variable(tf.random.normal((4, 3)))
            state, following = np.random.randint(4), np.random.randint(4)
            """,
        )
    )


def test_twin_critics_with_the_smaller_target():
    silent(
        step(
            """
            target = rewards[:, None] + 0.9 * np.minimum(model(x2), other(x2))
            loss = tf.reduce_mean((model(x) - target) ** 2) + tf.reduce_mean((other(x) - target) ** 2)
            """,
            by="model.trainable_variables + other.trainable_variables",
        )
    )


def test_priorities_from_the_errors():
    silent(step("""
        errors = model(x)[:, 0] - rewards
        priorities = np.abs(errors.numpy()) + 1e-6
        loss = tf.reduce_mean(rewards * tf.square(errors))
        """))


def test_temperature_trained_on_detached_log_probabilities():
    silent(script("""
        log_alpha = tf.Variable(0.0)
        with tf.GradientTape(persistent=True) as tape:
            log_p = -xent(actions, model(x))
            actor_loss = tf.reduce_mean(np.exp(log_alpha) * log_p - other(model(x))[:, 0])
            alpha_loss = -tf.reduce_mean(log_alpha * (log_p.numpy() - 1.0))
        tape.gradient(actor_loss, model.trainable_variables)
        tape.gradient(alpha_loss, [log_alpha])
        """))


def test_actor_and_critic_losses_asked_apart():
    silent(script("""
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.body, self.pi, self.v = (keras.layers.Dense(n) for n in (4, 3, 1))

            def call(self, states):
                hidden = self.body(states)
                return self.pi(hidden), self.v(hidden)[:, 0]

        net = Net()
        with tf.GradientTape(persistent=True) as tape:
            logits, values = net(x)
            actor_loss = tf.reduce_mean(xent(actions, logits) * (rewards - values.numpy()))
            critic_loss = mse(rewards, values)
        tape.gradient(actor_loss, net.trainable_variables)
        tape.gradient(critic_loss, net.trainable_variables)
        """))


def test_divergence_from_the_policy_before_the_tape():
    silent(
        step(
            """
            loss = tf.reduce_sum(old * tf.math.log(old) - old * tf.nn.log_softmax(model(x)))
            """,
            before="""
            old = tf.nn.softmax(model(x))
            """,
        )
    )


def test_policy_density_in_numpy_beside_a_live_value_head():
    finds(step("""
        out = model(x)
        mean, value = out[:, 0], out[:, 1]
        density = np.exp(-0.5 * (y[:, 0].numpy() - mean.numpy()) ** 2)  # partial-gradient warning
        advantage = rewards - value
        loss = tf.reduce_mean(-np.log(density) * advantage + advantage**2)
        """))


def test_policy_term_in_numpy_beside_a_live_value_head():
    finds(step("""
        out = model(x)
        log_p = np.log(tf.nn.softmax(out[:, :2])[:, 0])  # numpy-call
        advantage = rewards - tf.stop_gradient(out[:, 2])
        loss = -np.mean(log_p * advantage) + mse(rewards, out[:, 2])
        """))


def test_entropy_bonus_in_numpy():
    finds(step("""
        logits = model(x)
        probs = tf.nn.softmax(logits).numpy()  # round-trip
        loss = tf.reduce_mean(xent(actions, logits) * rewards) + 0.01 * np.sum(probs * np.log(probs))
        """))


def test_deterministic_action_clipped_with_numpy():
    finds(step("""
        action = np.clip(model(x), -1, 1)  # numpy-call
        loss = -tf.reduce_mean(other(action))
        """))


def test_squashing_correction_in_numpy():
    finds(step("""
        raw = model(x)
        log_p = -tf.square(raw) - np.log(1 - tf.tanh(raw) ** 2 + 1e-6)  # numpy-call
        loss = tf.reduce_mean(0.2 * log_p - other(tf.tanh(raw)))
        """))


def test_dueling_mean_in_numpy():
    finds(step("""
        out = model(x)
        q = out[:, :1] + out[:, 1:] - np.mean(out[:, 1:], axis=1, keepdims=True)  # partial-gradient warning
        loss = mse(y[:, 1:], q)
        """))


def test_critic_run_before_the_tape():
    finds(
        step(
            """
            loss = tf.reduce_mean(xent(actions, model(x))) + tf.reduce_mean((rewards - values) ** 2)
            """,
            by="model.trainable_variables + other.trainable_variables",
            before="""
            values = other(x)[:, 0]  # outside-tape
            """,
        )
    )


def test_log_probabilities_gathered_by_np_array():
    finds(step("""
        log_ps = [tf.nn.log_softmax(model(x[t : t + 1]))[0, actions[t]] for t in range(6)]
        loss = -tf.reduce_sum(np.array(log_ps) * rewards)  # round-trip
        """))


def test_divergence_from_a_detached_copy_of_the_policy():
    silent(step("""
        p = tf.nn.softmax(model(x))
        fixed = tf.identity(p.numpy())
        loss = tf.reduce_sum(fixed * (tf.math.log(fixed) - tf.math.log(p)))
        """))


def test_divergence_written_as_a_ratio():
    silent(step("""
        p = tf.nn.softmax(model(x))
        fixed = p.numpy()
        loss = tf.reduce_sum(fixed * tf.math.log(fixed / p))
        """))


def test_rollout_made_with_predict_is_data():
    silent(script("""
        def update(states, wanted):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(states) - wanted) ** 2)
            return tape.gradient(loss, model.trainable_variables)

        state = np.zeros((1, 3))
        for _ in range(10):
            action = np.clip(model.predict(state) + np.random.randn(), -1, 1)
            update(state, action)
            state = state + action
        """))


def test_target_network_blended_before_the_tape():
    silent(
        step(
            """
            loss = mse(model(x), goals)
            """,
            before="""
            other.set_weights([0.01 * a + 0.99 * b for a, b in zip(model.weights, other.weights)])
            goals = y + 0.99 * other(x2)
            """,
        )
    )


def test_next_state_becomes_the_state_within_one_tape():
    silent(step("""
        state, loss = x[:1], 0.0
        for t in range(1, 6):
            following = x[t : t + 1]
            loss += tf.square(rewards[t] + 0.9 * np.max(model(following)) - model(state)[0, 0])
            state = following
        """))


def test_action_clipped_for_an_unknown_environment():
    silent("""
        def episode(env, policy, state):
            with tf.GradientTape() as tape:
                loss = 0
                for _ in range(10):
                    mean, log_p = policy(state)
                    state, reward, done, _ = env.step(np.clip(mean, -1, 1))
                    loss -= log_p * reward
            return tape.gradient(loss, policy.trainable_variables)
        """)


def test_self_critical_baseline_from_a_greedy_rollout():
    silent(step("""
        logits = model(x)
        sampled = np.array([np.random.choice(3, p=row / row.sum()) for row in tf.nn.softmax(logits).numpy()])
        greedy = np.argmax(logits, 1)
        advantage = (sampled == actions).astype("float32") - (greedy == actions)
        loss = tf.reduce_mean(xent(sampled, logits) * advantage)
        """))


def test_running_baseline_of_a_differentiable_cost():
    silent(script("""
        baseline = 0.0
        for _ in range(10):
            with tf.GradientTape() as tape:
                logits = model(x)
                cost = mse(y, logits)
                baseline = 0.9 * baseline + 0.1 * float(cost)
                loss = cost + tf.reduce_mean(xent(actions, logits)) * (float(cost) - baseline)
            tape.gradient(loss, model.trainable_variables)
        """))


def test_quantile_regression_with_an_indicator():
    silent(step("""
        errors = y - model(x)
        loss = tf.reduce_mean(np.abs(0.3 - (errors.numpy() < 0)) * tf.abs(errors))
        """))


def test_target_clipped_to_the_range_of_returns():
    silent(step("""
        target = np.clip(rewards + 0.98 * model(x2)[:, 0], -50, 0)
        loss = keras.losses.huber(model(x)[:, 0], target)
        """))


def test_value_term_detached_with_the_advantage():
    finds(step("""
        out = model(x)
        advantage = rewards - out[:, 2].numpy()  # round-trip
        loss = tf.reduce_mean(xent(actions % 2, out[:, :2]) * advantage) + np.mean(advantage**2)
        """))


def test_detached_log_probability_times_a_live_advantage():
    finds(step("""
        out = model(x)
        log_p = tf.nn.log_softmax(out[:, :2])[:, 0].numpy()  # partial-gradient warning
        advantage = rewards - out[:, 2]
        loss = tf.reduce_mean(-log_p * advantage + advantage**2)
        """))


def test_policy_head_with_its_own_weights_in_numpy():
    finds(
        step(
            """
            mean, value = net(x)
            density = np.exp(-0.5 * (y[:, :1].numpy() - mean.numpy()) ** 2)  # round-trip
            advantage = rewards[:, None] - value
            loss = tf.reduce_mean(-np.log(density) * advantage + advantage**2)
            """,
            by="net.trainable_variables",
            before="""
            inputs = keras.Input((3,))
            hidden = keras.layers.Dense(4)(inputs)
            net = keras.Model(inputs, [keras.layers.Dense(1)(hidden), keras.layers.Dense(1)(hidden)])
            """,
        )
    )


def test_ratio_exponentiated_by_numpy():
    finds(step("""
        logits = model(x)
        ratio = np.exp(-xent(actions, logits) - y[:, 0])  # numpy-call
        surrogate = tf.minimum(ratio * rewards, np.clip(ratio, 0.8, 1.2) * rewards)
        loss = -tf.reduce_mean(surrogate) + 0.01 * tf.reduce_mean(logits**2)
        """))


def test_chosen_value_cut_while_the_target_is_live():
    finds(step("""
        chosen = np.sum(model(x) * np.eye(3)[actions], axis=1)  # partial-gradient warning
        target = rewards + 0.9 * tf.reduce_max(model(x2), axis=1)
        loss = tf.reduce_mean(tf.square(target - chosen))
        """))


def test_rescaled_value_against_its_detached_target():
    silent(
        step(
            """
            loss = tf.reduce_mean(tf.square(value(x2).numpy() - value(x)))
            """,
            before="""
            def value(states):
                return rewards + 2.0 * model(states)[:, 0]
            """,
        )
    )


def test_distribution_rebuilt_from_detached_parameters():
    silent(
        step(
            """
            out = model(x)[:, :2]
            loss = tf.reduce_mean(Gaussian(tf.identity(out.numpy())).divergence(Gaussian(out)))
            """,
            before="""
            class Gaussian:
                def __init__(self, flat):
                    self.mean, log_std = tf.split(flat, 2, axis=1)
                    self.std = tf.exp(log_std)

                def divergence(self, to):
                    ratio = (self.std / to.std) ** 2
                    return ratio + ((self.mean - to.mean) / to.std) ** 2 - tf.math.log(ratio)
            """,
        )
    )
